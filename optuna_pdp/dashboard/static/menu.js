// Runs in optuna-dashboard's own page: adds our menu item, and shows our page in a frame.
// React owns this document, so its nodes are hidden but never moved or removed.
(() => {
  const LABEL = "Partial Dependence";
  const ICON = "M3 3h2v16h16v2H3zM7 15c3 0 2-9 6-9 3 0 3 5 7 5v2c-5 0-5-5-7-5-2.2 0-1.5 9-6 9z";
  const lastHash = new Map(); // by study, so that choices outlive a visit to another page
  let item, frame, floating;

  const studyId = () => location.pathname.match(/^\/dashboard\/studies\/(\d+)/)?.[1];
  const isOpen = () => studyId() !== undefined && /^#pdp($|\?)/.test(location.hash);
  const choices = () => location.hash.slice("#pdp?".length);
  // The dashboard draws nothing at an address that it does not know, so we borrow a quiet page.
  const ourAddress = () => `/dashboard/studies/${studyId()}/note${lastHash.get(studyId()) ?? "#pdp"}`;

  const style = document.createElement("style");
  style.textContent = `
    .pdp-open main > :not(:first-child, #pdp-frame) { display: none !important }
    .pdp-open a.Mui-selected:not(#pdp-link, :hover) { background: none !important }
    #pdp-frame { display: block; width: 100%; border: 0 }
    #pdp-floating { position: fixed; right: 24px; bottom: 24px; z-index: 2000; padding: 10px 16px;
      border-radius: 20px; background: #1976d2; color: white; text-decoration: none }`;
  document.head.append(style);

  // Writing an unchanged attribute would wake our own observer, for ever.
  function set(node, name, value) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }

  function open(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (isOpen()) return;
    history.pushState(history.state, "", ourAddress());
    dispatchEvent(new PopStateEvent("popstate", { state: history.state }));
  }

  function syncItem(sibling) {
    if (!item) {
      item = sibling.cloneNode(true);
      item.title = LABEL;
      item.querySelector(".MuiTouchRipple-root")?.remove();
      item.querySelector("path")?.setAttribute("d", ICON);
      item.querySelector("svg")?.removeAttribute("data-testid");
      (item.querySelector(".MuiListItemText-primary") ?? item.firstChild).textContent = LABEL;
      item.firstChild.id = "pdp-link";
      item.firstChild.addEventListener("click", open);
    }
    if (item.previousSibling !== sibling) sibling.after(item);
    // The generated class names change with the theme and the drawer.
    const theirs = [sibling, ...sibling.querySelectorAll("*")];
    [item, ...item.querySelectorAll("*")].forEach((node, index) => {
      const names = [...(theirs[index]?.classList ?? [])].filter((n) => !n.startsWith("Mui-"));
      if (node.id === "pdp-link" && isOpen()) names.push("Mui-selected");
      if (node.id === "pdp-link" && node.matches(":focus-visible")) names.push("Mui-focusVisible");
      set(node, "class", names.join(" "));
    });
    set(item.firstChild, "href", ourAddress());
    set(item.firstChild, "aria-current", isOpen() ? "page" : "false");
  }

  function syncFloatingLink(wanted) {
    if (!wanted) return floating?.remove();
    floating ??= Object.assign(document.createElement("a"), { id: "pdp-floating", textContent: LABEL });
    set(floating, "href", `/pdp/?study=${studyId()}`);
    if (!floating.isConnected) document.body.append(floating);
  }

  function isDark() {
    const [red, green, blue, alpha = 1] = getComputedStyle(document.body).backgroundColor.match(/[\d.]+/g);
    return alpha > 0 && +red + +green + +blue < 384;
  }

  function syncFrame(main) {
    const wanted = isOpen() && main !== null;
    if (document.body.classList.contains("pdp-open") !== wanted) document.body.classList.toggle("pdp-open");
    if (frame && !(wanted && frame.parentNode === main && frame.dataset.study === studyId())) {
      frame.remove();
      frame = undefined;
    }
    if (!wanted) return;
    const theme = isDark() ? "dark" : "light";
    if (!frame) {
      frame = Object.assign(document.createElement("iframe"), { id: "pdp-frame", title: LABEL });
      frame.src = `/pdp/?study=${studyId()}&theme=${theme}#${choices()}`;
      Object.assign(frame.dataset, { study: studyId(), choices: choices() });
      frame.addEventListener("load", sync);
      main.append(frame);
    }
    if (frame.dataset.choices !== choices()) {
      frame.dataset.choices = choices();
      frame.contentWindow.postMessage({ choices: choices() }, location.origin);
    }
    const isLive = document.querySelector('li[title="Live Update"] input')?.checked ?? true;
    frame.contentDocument?.documentElement?.setAttribute("data-live", isLive ? "on" : "off");
    frame.style.height = `calc(100vh - ${main.firstChild.offsetHeight}px)`;
    frame.contentDocument?.documentElement?.setAttribute("data-theme", theme);
  }

  function sync() {
    const main = document.querySelector("main");
    const hook = studyId() && document.querySelector('li > a[href$="/analytics"]');
    if (isOpen()) lastHash.set(studyId(), location.hash);
    if (hook) syncItem(hook.parentNode);
    else item?.remove();
    syncFloatingLink(studyId() && !hook && !isOpen());
    syncFrame(main);
  }

  addEventListener("message", (event) => {
    if (!frame || event.source !== frame.contentWindow || event.origin !== location.origin) return;
    const hash = event.data.choices ? `#pdp?${event.data.choices}` : "#pdp";
    history[event.data.isStep ? "pushState" : "replaceState"](history.state, "", hash);
    frame.dataset.choices = choices();
    sync();
  });
  // The router changes the address without an event, but only after a click or a key.
  for (const type of ["popstate", "hashchange", "click", "keyup", "focusout", "resize"]) {
    addEventListener(type, () => setTimeout(sync), true);
  }
  new MutationObserver(sync).observe(document.body, { subtree: true, childList: true, attributeFilter: ["class"] });
  sync();
})();
