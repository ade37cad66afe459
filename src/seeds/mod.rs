//! Seeds and likelihoods: the stages between the network and the CRF.
