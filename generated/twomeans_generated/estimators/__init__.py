# Written by `twomeans generate` from the derivations. Do not edit.
"""The methods, one to a module."""

# The module of each method other than k-means.
MODULES = {'fisher': 'fisher', 'logistic': 'logistic', 'hinge': 'hinge', 'squared-hinge': 'squared_hinge', 'exponential': 'exponential', 'nearest-centroid': 'nearest_centroid', 'gaussian-mixture(tied)': 'gaussian_mixture_tied', 'gaussian-mixture(spherical)': 'gaussian_mixture_spherical'}
