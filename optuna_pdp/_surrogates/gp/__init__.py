"""Sparse Gaussian processes, FITC and VFE.

N, M, D    numbers of rows, inducing points and input columns
rates      1/ℓ_d, one for each column; 0 switches a column off
mean       μ, the constant level
signal     s², the prior variance
noise      η², the variance of an observation about the function
c(a, b)    the correlation Π_d (1 + u_d + u_d²/3) exp(-u_d), u_d = √5 |a_d - b_d| / ℓ_d;
           a *rough* kernel has Π_d (1 + u_d) exp(-u_d), with √3 in place of √5
L          the Cholesky factor of c(Z, Z), for inducing points Z
V          s L⁻¹ c(Z, X), shape (M, N); VᵀV is the Nyström approximation Q of the kernel matrix
Λ          the diagonal η² + s² - Q_ii for FITC, η² for VFE
B          I + V Λ⁻¹ Vᵀ

See Snelson and Ghahramani (2006) for FITC, and Titsias (2009) for VFE.

The default model: one Gaussian process on bent inputs and a warped target.

The warps are fitted together with the kernel, by the evidence (Snelson, Rasmussen and Ghahramani,
2004; Snoek et al., 2014). Beside the symbols above:

bend     b, one for each number: u becomes (e^(bu) - 1) / (e^b - 1)
t        the target on its scale, from 0 at its smallest value to 1 at its largest
poles    how far below 0 and above 1 they lie: z = log(t + a) - log(1 + b - t), standardised
luck     the variance of the noise that all reports of one run share
link     the way back from z to the mean of the target
"""
