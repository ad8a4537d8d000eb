"""Sparse Gaussian processes: FITC, VFE, and the default model, which warps inputs and target.

`fit` is the way in. A search (`optimize`, or `warp_search` for the default model) minimises an
objective from `likelihood` to find a `kernel`. `posterior` conditions that kernel on all rows,
and `warped` leads the default model's process back to the target.

Symbol   In the code            Meaning
N, M, D                         the numbers of rows, inducing points and input columns
Z        inducing               the inducing points, shape (M, D)
1/ℓ_d    inverse_lengthscales   one for each column; 0 switches a column off
μ        mean                   the constant level
s²       outputscale            the prior variance
η²       noise                  the variance of an observation about the function
τ²       shared_noise           the variance of a further noise, common to all reports of one run
ν        nu                     the smoothness of the Matérn kernel, 1.5 or 2.5
c(a, b)  correlation            with u_d = √(2ν) |a_d - b_d| / ℓ_d, it is
                                Π_d (1 + u_d) exp(-u_d) for ν = 1.5, and
                                Π_d (1 + u_d + u_d²/3) exp(-u_d) for ν = 2.5
L                               the Cholesky factor of c(Z, Z)
V        v                      s L⁻¹ c(Z, X), shape (M, N)
Q                               VᵀV, the Nyström approximation of the kernel matrix
Λ        NoiseCovariance        the diagonal η² + s² - Q_ii for FITC, η² for VFE; plus τ² in a run
B                               I + V Λ⁻¹ Vᵀ

See Snelson and Ghahramani (2006) for FITC, and Titsias (2009) for VFE.

The default model fits two warps together with the kernel, by the marginal likelihood (Snelson,
Rasmussen and Ghahramani, 2004; Snoek et al., 2014):

w        input_warp             one for each number, which turns x into (e^(wx) - 1) / (e^w - 1)
t        normalised             the target on its scale, from 0 at its smallest to 1 at its largest
a, b     warp_offsets           how far below 0 and above 1 the poles of the target's warp lie
z        latent                 log(t + a) - log(1 + b - t), standardised: what the process learns
         link                   the way back from z to the mean of the target
"""
