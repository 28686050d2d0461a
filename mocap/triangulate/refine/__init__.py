"""The refined method: each person's joints over time, by a robust fixed-lag smoother.

With x the position of joint j in frame t, it minimises

    E(x) = sum over t, j, cameras c   rho_4,2(distance(x_tj, ray_tjc)^2 / sigma_tjc^2)           terms.py
         + sum over t, bones (a, b)   rho_6,1((|u_ta - u_tb| - length_ab)^2 / s_ab^2)            terms.py
         + sum over t, j              alpha_tj |u''_tj|^2 + beta_tj |u'_tj|^2,    u = x - m      motion_prior.py

rho_n,k(r) = (n + k) log(1 + r / n) is the Student-t loss with n degrees of freedom in k dimensions. A ray's is
constant beyond 8 sigma. The primes are finite differences in time. All but x is learned from the recording (empirical
Bayes); sigma by the online method. That runs first, and `windows.py` takes its tracks through these stages:

    Who is who (association.py, on the tracks in history.py)
     1. choose among rival tracks, from the frames before and after               hypotheses.py
     2. join tracklets into people, by position and body size                     reidentify.py
    For each person in each window of frames
     3. estimate `length` and s                                                   bone_lengths.py
     4. cut their frames into spans without a long gap                            spans.py
    For each span (fit.py, compiled, on the arrays in state.py, rows.py and topology.py)
     5. correct left/right swaps in each view, by the Viterbi algorithm           sides.py (with side_*.py)
     6. initialise x, and remove its spikes                                       initialise.py
        and mark the accelerations that exceed its noise                          motion_prior.py
     7. five rounds of iteratively reweighted least squares (IRLS), with a narrowing loss, in which to
          estimate m, the motion on which the cameras agree (last three rounds)   spectrum.py
          set alpha and beta from each joint's local motion                       motion_prior.py
          take a Gauss-Newton step, by preconditioned conjugate gradients         solver.py
     8. estimate each joint's error; the detector's bias is added last            uncertainty.py
     9. drop joints that no body could have                                       plausibility.py

The rounds are fixed, and m, alpha and beta change between them, so E is only approximately minimised, and locally:
where most views agree on a wrong place, the joint is there. Brief motion within the noise is smoothed away.
"""
