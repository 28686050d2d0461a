"""The refined method: each person's joints over time, as one maximum a posteriori estimate.

With x the position of joint j in frame t, it minimises

    E(x) = sum over t, j, cameras c   rho_4,2(distance(x_tj, ray_tjc)^2 / sigma_tjc^2)
         + sum over t, bones (a, b)   rho_6,1((|u_ta - u_tb| - length_ab)^2 / s_ab^2)
         + sum over t, j              alpha_tj |u''_tj|^2 + beta_tj |u'_tj|^2,      u = x - m

rho_n,k(r) = (n + k) log(1 + r / n) is the Student-t loss with n degrees of freedom in k dimensions. A ray's is
constant beyond 8 sigma. The primes are finite differences in time.

Everything else is learned from the recording (empirical Bayes):

    ray          which keypoint is the left and which the right     sides.py
    sigma        by score, joint and camera                         ../noise.py
    length, s    for each person                                    build.py
    alpha, beta  from the joint's local motion; 0 between stills    motion.py
    m            the motion on which the cameras agree              spectrum.py

E is minimised by iteratively reweighted least squares (IRLS, fit.py), each Gauss-Newton step by preconditioned
conjugate gradients (solver.py). That finds a local minimum: where most views agree on a wrong place, it is that place.
"""
