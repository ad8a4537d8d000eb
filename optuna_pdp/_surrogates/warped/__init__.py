"""The default model: one Gaussian process on bent inputs and a warped target.

The warps are fitted together with the kernel, by the evidence (Snelson, Rasmussen and Ghahramani,
2004; Snoek et al., 2014). Beside the symbols of `gp`:

bend     b, one for each number: u becomes (e^(bu) - 1) / (e^b - 1)
t        the target on its scale, from 0 at its smallest value to 1 at its largest
poles    how far below 0 and above 1 they lie: z = log(t + a) - log(1 + b - t), standardised
luck     the variance of the noise that all reports of one run share
link     the way back from z to the mean of the target
"""
