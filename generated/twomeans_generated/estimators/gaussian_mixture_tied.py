# Written by `twomeans generate` from the derivations. Do not edit.
"""The estimating equations of the tied Gaussian mixture.

The parameters are the first group's weight, the group means and the common covariance. They
maximise the likelihood of the points without their labels. A point is (u, y, z): its
coordinate along the axis, one across it, and the length of the other p - 2. The label is -1
in the first group and 1 in the second.
"""

from collections.abc import Sequence
from typing import Any

from numpy import log, logaddexp, pi, sqrt
from scipy.special import expit

# A float, a multiple-precision number, or an array of either.
type Real = Any

NAME = 'gaussian-mixture(tied)'
TITLE = 'the tied Gaussian mixture'
PARAMETERS = ('prior', 'mean_1u', 'mean_2u', 'scatter_uu', 'scatter_yy', 'mean_1y', 'mean_2y', 'scatter_uy')
ISOTROPIC_COUNT = 1
TRANSVERSE_COUNT = 3
REGIONS = ('everywhere',)
REGION_LABELS = ((-1, 1),)
SINGULAR_REGIONS = ()
DIMENSION = None
IS_MARGIN_LOSS = False
IS_LABELLED = False
IS_POLYNOMIAL = False
SCORE_ORDERS = ('0', '1', '1', '2', '2', '1', '1', '2')
EXPONENTIAL_ORDER = '0'
SCORE_TRANSVERSE_DEGREES = (0, 0, 0, 0, 2, 1, 1, 1)
INTERIOR_TRANSVERSE_DEGREES = (2, 2)


def compute_start(summary: Sequence[Real]) -> tuple[Real, ...]:
    """An approximate root, from a summary of the model."""
    first_mean_u, first_mean_y, second_mean_u, second_mean_y, first_weight, group_variance, covariance_uy, variance_y, _, _, _ = summary
    return (
        first_weight,
        first_mean_u,
        second_mean_u,
        group_variance,
        variance_y,
        first_mean_y,
        second_mean_y,
        covariance_uy,
    )


def compute_everywhere_score(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[Real, ...]:
    """ψ, the integrand of the estimating equations."""
    u, y, z = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    sum_1 = scatter_yy - scatter_uy**2/scatter_uu
    sum_3 = mean_1y/2 + mean_2y/2
    sum_6 = mean_1u/2 + mean_2u/2
    product_6 = 1/(2*scatter_uu)
    sum_8 = u/2 - mean_2u/2
    product_12 = scatter_uy**2/scatter_uu**2
    product_13 = scatter_uy/scatter_uu**2
    product_14 = scatter_uy**3/scatter_uu**3
    sum_9 = y/2 - mean_2y/2
    product_17 = 2/scatter_uu**3
    product_1 = (mean_1y - mean_2y)/sum_1
    product_2 = 1/(scatter_uu*sum_1)
    product_4 = scatter_uy**2/sum_1
    product_9 = scatter_uy*y/(scatter_uu*sum_1)
    product_10 = (y - mean_2y)/sum_1
    product_11 = 1/(2*sum_1)
    product_16 = (y - mean_2y)/sum_1**2
    product_18 = (mean_1y - mean_2y)/sum_1**2
    product_7 = product_6*scatter_uy/sum_1
    product_19 = product_12*(u - mean_2u)/sum_1**2
    product_20 = product_12*(mean_1u - mean_2u)/sum_1**2
    product_15 = product_14/sum_1**2
    sum_16 = 2*product_13/sum_1 + product_17*scatter_uy**3/sum_1**2
    product_3 = product_2*(mean_1u - mean_2u)
    product_21 = product_2*(u - mean_2u)
    sum_4 = 1/scatter_uu + product_4/scatter_uu**2
    sum_10 = -1/scatter_uu**2 - product_17*product_4 - scatter_uy**4/(scatter_uu**4*sum_1**2)
    sum_13 = scatter_uy*(mean_1u - mean_2u)/(scatter_uu*sum_1**2) - product_18
    product_8 = product_7*(mean_1y + mean_2y)
    sum_15 = product_7*(mean_1u + mean_2u) + y/sum_1 - product_11*(mean_1y + mean_2y) - product_2*scatter_uy*u
    sum_14 = product_18*scatter_uy/scatter_uu - product_20
    sum_11 = product_15*(mean_1u - mean_2u) + product_13*(mean_1u - mean_2u)/sum_1 - product_12*product_18
    sum_18 = sum_16*(mean_1u - mean_2u) - product_1/scatter_uu - 2*product_12*product_18
    sum_2 = product_1 - product_3*scatter_uy
    sum_17 = 2*scatter_uy*(mean_1y - mean_2y)/(scatter_uu*sum_1**2) - 2*product_20 - product_3
    product_5 = sum_4*(mean_1u - mean_2u)
    sum_12 = product_1*product_13 + product_14*product_18 + sum_10*(mean_1u - mean_2u)
    sum_5 = product_5 - product_1*scatter_uy/scatter_uu
    sum_7 = product_1*product_6*scatter_uy - product_5/2
    expit_1 = expit(sum_2*y + sum_5*u + log(prior/(1 - prior)) - sum_2*sum_3 - sum_5*sum_6)
    return (
        expit_1*(1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior - 1/(1 - prior),
        expit_1*(product_8 + sum_7 + sum_4*u - product_9 - sum_4*sum_6),
        expit_1*(product_9 + sum_7 + sum_4*sum_6 - product_8 - sum_4*u) + sum_4*sum_8 + sum_4*(u - mean_2u)/2 - product_10*scatter_uy/scatter_uu,
        expit_1*(sum_11*y + sum_12*u - sum_11*sum_3 - sum_12*sum_6) - product_6 - product_11*product_12 - sum_8*(product_10*product_13 + product_14*product_16 + sum_10*(u - mean_2u)) - sum_9*(product_15*(u - mean_2u) + product_13*(u - mean_2u)/sum_1 - product_12*product_16),
        expit_1*(sum_13*y + sum_14*u - sum_13*sum_3 - sum_14*sum_6) + z**2/(2*scatter_yy**2) - product_11 - (p - 2)/(2*scatter_yy) - sum_8*(product_16*scatter_uy/scatter_uu - product_19) - sum_9*(scatter_uy*(u - mean_2u)/(scatter_uu*sum_1**2) - product_16),
        expit_1*(sum_15 + product_7*(mean_1u - mean_2u) - product_1/2),
        product_10 + expit_1*(scatter_uy*(mean_1u - mean_2u)/(2*scatter_uu*sum_1) - product_1/2 - sum_15) - product_21*scatter_uy,
        expit_1*(sum_17*y + sum_18*u - sum_17*sum_3 - sum_18*sum_6) + scatter_uy/(scatter_uu*sum_1) - sum_8*(sum_16*(u - mean_2u) - product_10/scatter_uu - 2*product_12*product_16) - sum_9*(2*scatter_uy*(y - mean_2y)/(scatter_uu*sum_1**2) - 2*product_19 - product_21),
    )


def compute_everywhere_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """∂ψ/∂θ, the integrand of the interior term of M."""
    u, y, z = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    power_1 = (1 - prior)**2
    sum_2 = scatter_yy - scatter_uy**2/scatter_uu
    sum_4 = mean_1y/2 + mean_2y/2
    sum_7 = mean_1u/2 + mean_2u/2
    product_11 = scatter_uy**3/scatter_uu**3
    product_14 = scatter_uy**2/scatter_uu**2
    product_17 = 2/scatter_uu**3
    product_25 = 1/(2*scatter_uu**2)
    product_30 = scatter_uy/scatter_uu**2
    sum_33 = u/2 - mean_2u/2
    sum_40 = y/2 - mean_2y/2
    product_44 = scatter_uy**4/scatter_uu**4
    product_47 = scatter_uy**5/scatter_uu**5
    product_48 = scatter_uy**3/scatter_uu**4
    product_59 = 5/scatter_uu**3
    sum_1 = prior/power_1 + 1/(1 - prior)
    product_1 = (mean_1y - mean_2y)/sum_2
    product_2 = 1/(scatter_uu*sum_2)
    product_4 = 1/(scatter_uu**2*sum_2)
    product_9 = y/(scatter_uu*sum_2)
    product_13 = (mean_1y - mean_2y)/sum_2**2
    product_16 = scatter_uy**4/sum_2**2
    product_18 = scatter_uy**2/sum_2
    product_28 = 1/(2*sum_2**2)
    product_32 = y/sum_2**2
    product_33 = scatter_uy**2/sum_2**2
    product_39 = (y - mean_2y)/sum_2**2
    product_46 = 2/sum_2**3
    product_58 = 4/sum_2**3
    product_63 = 1/(scatter_uu*sum_2**2)
    product_74 = 8/sum_2**3
    product_12 = product_11/sum_2**2
    product_21 = product_14/sum_2**2
    product_23 = product_17/sum_2**2
    product_45 = product_17*scatter_uy/sum_2
    product_52 = product_17*scatter_uy**3/sum_2**3
    product_26 = product_25*scatter_uy/sum_2
    product_31 = product_30*y/sum_2
    product_53 = product_30/sum_2**2
    product_49 = product_48/sum_2**2
    product_15 = product_1/scatter_uu**2
    product_3 = product_2*(mean_1u - mean_2u)
    product_8 = product_2*scatter_uy*sum_4
    sum_18 = y/sum_2 + product_2*scatter_uy*sum_7 - sum_4/sum_2 - product_2*scatter_uy*u
    product_43 = product_2*(y - mean_2y)
    product_5 = product_4*scatter_uy**2
    product_69 = product_4*scatter_uy*u
    sum_16 = scatter_uy*(mean_1u - mean_2u)/(scatter_uu*sum_2**2) - product_13
    product_20 = product_13*scatter_uy/scatter_uu
    product_34 = product_13*scatter_uy/(2*scatter_uu)
    sum_13 = scatter_uu**(-2) + product_16/scatter_uu**4 + product_17*product_18
    product_29 = product_28*(mean_1y + mean_2y)
    product_61 = product_28*scatter_uy/scatter_uu
    product_68 = product_11*product_28*(mean_1u + mean_2u)
    product_35 = product_32*scatter_uy/scatter_uu
    product_38 = 2*product_14*product_32
    product_57 = product_25*product_33*(mean_1y + mean_2y)
    product_60 = product_33/scatter_uu**3
    product_41 = product_39*scatter_uy/scatter_uu
    product_50 = product_46*(y - mean_2y)
    sum_41 = product_17 + 6*product_16/scatter_uu**5 + 6*product_18/scatter_uu**4 + product_46*scatter_uy**6/scatter_uu**6
    product_51 = product_46*(mean_1y - mean_2y)
    sum_65 = product_39/scatter_uu + product_14*product_58*(y - mean_2y)
    product_66 = product_58*(mean_1y - mean_2y)
    product_65 = product_63*(u - mean_2u)
    product_73 = product_63*scatter_uy*(mean_1y + mean_2y)
    sum_12 = product_12*(mean_1u - mean_2u) + product_4*scatter_uy*(mean_1u - mean_2u) - product_13*product_14
    sum_39 = product_12 + product_4*scatter_uy
    product_22 = product_21*(mean_1u - mean_2u)
    product_37 = product_21*(mean_1y + mean_2y)
    product_42 = product_21*(u - mean_2u)
    product_71 = product_21*(mean_1u + mean_2u)
    product_72 = 2*product_21*u
    sum_74 = product_2 + 2*product_21
    sum_22 = product_23*scatter_uy**3 + 2*product_4*scatter_uy
    sum_44 = product_23*scatter_uy**2 + product_44*product_46
    sum_45 = product_13*product_30 + product_52*(mean_1y - mean_2y)
    sum_49 = product_30*product_39 + product_52*(y - mean_2y)
    product_27 = product_26*(mean_1y + mean_2y)
    sum_51 = product_26*(mean_1u - mean_2u) + product_11*product_28*(mean_1u - mean_2u) - scatter_uy**2*(mean_1y - mean_2y)/(2*scatter_uu**2*sum_2**2)
    product_67 = product_26*(mean_1u + mean_2u)
    product_54 = product_53*(mean_1u - mean_2u)
    product_55 = product_53*(u - mean_2u)
    sum_75 = -2*product_53 - product_11*product_58
    sum_42 = 2*scatter_uy**4*(mean_1y - mean_2y)/(scatter_uu**4*sum_2**3) + 2*scatter_uy**2*(mean_1y - mean_2y)/(scatter_uu**3*sum_2**2) - product_45*(mean_1u - mean_2u) - 4*product_49*(mean_1u - mean_2u) - product_46*product_47*(mean_1u - mean_2u)
    sum_55 = -8*product_49 - product_47*product_58 - 4*scatter_uy/(scatter_uu**3*sum_2)
    sum_3 = product_1 - product_3*scatter_uy
    sum_19 = sum_18 + product_3*scatter_uy/2 - product_1/2
    sum_20 = scatter_uy*(mean_1u - mean_2u)/(2*scatter_uu*sum_2) - product_1/2 - sum_18
    sum_5 = product_5 + 1/scatter_uu
    product_19 = -sum_13*(mean_1u - mean_2u)
    product_62 = product_61*(mean_1u - mean_2u)
    sum_62 = product_32 + product_61*(mean_1u + mean_2u) - product_29 - product_63*scatter_uy*u
    sum_27 = product_35 + product_25*product_33*(mean_1u + mean_2u) - product_21*u - product_29*scatter_uy/scatter_uu
    sum_56 = product_4*(mean_1u - mean_2u) + 5*product_60*(mean_1u - mean_2u) + product_44*product_58*(mean_1u - mean_2u) - 2*product_13*product_30 - product_11*product_58*(mean_1y - mean_2y)
    sum_78 = 2*product_4 + 10*product_60 + product_44*product_74
    sum_43 = sum_41*(mean_1u - mean_2u) - 4*product_13*product_48 - product_47*product_51 - product_1*product_17*scatter_uy
    sum_60 = product_51 - product_46*scatter_uy*(mean_1u - mean_2u)/scatter_uu
    sum_61 = 2*scatter_uy**2*(mean_1u - mean_2u)/(scatter_uu**2*sum_2**3) - product_51*scatter_uy/scatter_uu
    sum_66 = product_13/scatter_uu + product_14*product_66
    sum_68 = product_63*(mean_1u - mean_2u) + product_14*product_58*(mean_1u - mean_2u) - product_66*scatter_uy/scatter_uu
    sum_17 = sum_16*y + u*(product_20 - product_22) - sum_16*sum_4 - sum_7*(product_20 - product_22)
    sum_21 = 2*scatter_uy*(mean_1y - mean_2y)/(scatter_uu*sum_2**2) - 2*product_22 - product_3
    sum_71 = product_22 + product_3/2 - product_20
    sum_23 = sum_22*(mean_1u - mean_2u) - product_1/scatter_uu - 2*product_13*product_14
    sum_30 = product_1/(2*scatter_uu) + product_13*product_14 - sum_22*(mean_1u - mean_2u)/2
    sum_46 = sum_44*(mean_1u - mean_2u) - sum_45
    sum_59 = 2*scatter_uy**4*(mean_1u - mean_2u)/(scatter_uu**4*sum_2**3) + 2*scatter_uy**2*(mean_1u - mean_2u)/(scatter_uu**3*sum_2**2) - sum_45
    sum_52 = sum_51 + product_14*product_32 - product_57
    sum_53 = product_57 + sum_51 - product_14*product_32
    sum_47 = 2*scatter_uy**2*(mean_1y - mean_2y)/(scatter_uu**2*sum_2**3) - product_54 - product_52*(mean_1u - mean_2u)
    sum_77 = 2*product_13/scatter_uu + product_14*product_74*(mean_1y - mean_2y) - 6*product_54 - product_11*product_74*(mean_1u - mean_2u)
    sum_57 = product_15 + sum_55*(mean_1u - mean_2u) + product_13*product_59*scatter_uy**2 + product_44*product_58*(mean_1y - mean_2y)
    product_6 = sum_5*(mean_1u - mean_2u)
    sum_14 = product_19 + product_11*product_13 + product_15*scatter_uy
    sum_25 = product_19/2 + product_11*product_13/2 + product_1*product_25*scatter_uy
    sum_79 = sum_78*(mean_1u - mean_2u) - 6*product_13*product_30 - product_11*product_74*(mean_1y - mean_2y)
    sum_67 = sum_66 - 2*product_54 - product_11*product_58*(mean_1u - mean_2u)
    sum_76 = sum_66 + sum_75*(mean_1u - mean_2u)
    sum_69 = sum_68*y - sum_4*sum_68
    sum_72 = 2*product_35 + sum_71 - product_73
    sum_73 = product_73 + sum_71 - 2*product_35
    sum_24 = sum_21*y + sum_23*u - sum_21*sum_4 - sum_23*sum_7
    sum_31 = sum_30 + sum_22*u - sum_22*sum_7
    sum_37 = sum_30 + sum_22*sum_7 - sum_22*u
    sum_48 = sum_47*y - sum_4*sum_47
    sum_6 = product_6 - product_1*scatter_uy/scatter_uu
    sum_9 = product_1*scatter_uy/(2*scatter_uu) - product_6/2
    sum_15 = sum_12*y + sum_14*u - sum_12*sum_4 - sum_14*sum_7
    sum_26 = sum_25 + sum_13*u - sum_13*sum_7
    sum_32 = sum_25 + sum_13*sum_7 - sum_13*u
    sum_8 = sum_3*y + sum_6*u + log(prior/(1 - prior)) - sum_3*sum_4 - sum_6*sum_7
    sum_10 = product_8 + sum_9 + sum_5*u - product_9*scatter_uy - sum_5*sum_7
    sum_11 = sum_9 + product_9*scatter_uy + sum_5*sum_7 - product_8 - sum_5*u
    expit_1 = expit(sum_8)
    expit_2 = expit(-sum_8)
    product_7 = expit_1*sum_1/prior
    product_36 = expit_1*scatter_uy/(scatter_uu*sum_2)
    product_24 = expit_1*expit_2*sum_10
    product_40 = expit_1*expit_2*sum_11
    sum_38 = -sum_22*sum_33 - sum_22*(u - mean_2u)/2 - expit_1*expit_2*sum_11*sum_24
    product_56 = expit_1*expit_2*sum_15
    sum_58 = expit_1*(sum_56*y + sum_57*u - sum_4*sum_56 - sum_57*sum_7) + expit_1*expit_2*sum_15*sum_24 - sum_39 - sum_33*(product_4*(y - mean_2y) + sum_55*(u - mean_2u) + product_39*product_59*scatter_uy**2 + product_44*product_58*(y - mean_2y)) - sum_40*(product_4*(u - mean_2u) + 5*product_60*(u - mean_2u) + product_44*product_58*(u - mean_2u) - 2*product_30*product_39 - product_11*product_58*(y - mean_2y))
    product_64 = expit_1*expit_2*sum_17
    sum_70 = product_63*scatter_uy + sum_40*(product_65 + product_14*product_58*(u - mean_2u) - product_58*scatter_uy*(y - mean_2y)/scatter_uu) - expit_1*expit_2*sum_17*sum_24
    product_70 = expit_1*expit_2*sum_19
    product_10 = expit_2*product_7*(1 - prior)
    sum_28 = expit_1*(sum_27 + product_25*product_33*(mean_1u - mean_2u) - product_34) + product_24*sum_17
    sum_29 = product_36 + product_24*sum_19
    sum_34 = product_40*sum_15 - 2*sum_13*sum_33
    sum_35 = product_41 + expit_1*(scatter_uy**2*(mean_1u - mean_2u)/(2*scatter_uu**2*sum_2**2) - product_34 - sum_27) + product_40*sum_17 - product_42
    sum_36 = product_2*scatter_uy + product_40*sum_20 - product_36
    sum_50 = product_25*product_33 + product_56*sum_17 - sum_40*(2*scatter_uy**2*(y - mean_2y)/(scatter_uu**2*sum_2**3) - product_55 - product_52*(u - mean_2u))
    sum_54 = product_56*sum_20 - product_14*product_39
    sum_63 = expit_1*((mean_1y - mean_2y)/(2*sum_2**2) - product_62 - sum_62) + product_64*sum_19
    sum_64 = expit_1*(product_13/2 + sum_62 - product_62) + product_64*sum_20 + product_65*scatter_uy - product_39
    return (
        (
            expit_1*(1 - prior)*(2/power_1 + 2*prior/(1 - prior)**3)/prior + expit_1*expit_2*power_1*sum_1**2/prior**2 - 1/power_1 - product_7 - expit_1*sum_1*(1 - prior)/prior**2,
            product_10*sum_10,
            product_10*sum_11,
            product_10*sum_15,
            product_10*sum_17,
            product_10*sum_19,
            product_10*sum_20,
            product_10*sum_24,
        ),
        (
            product_10*sum_10,
            expit_1*expit_2*sum_10**2 - expit_1*sum_5,
            product_24*sum_11,
            expit_1*(product_31 + product_11*product_32 - product_27 - sum_26 - product_11*product_29) + product_24*sum_15,
            sum_28,
            sum_29,
            product_24*sum_20,
            expit_1*(product_37 + sum_31 + product_2*sum_4 - product_38 - product_9) + product_24*sum_24,
        ),
        (
            product_10*sum_11,
            product_24*sum_11,
            expit_1*sum_5 + expit_1*expit_2*sum_11**2 - product_5 - 1/scatter_uu,
            sum_34 + expit_1*(product_27 + product_11*product_29 - product_31 - sum_32 - product_11*product_32) + product_11*product_39 + product_4*scatter_uy*(y - mean_2y),
            sum_35,
            product_40*sum_19,
            sum_36,
            expit_1*(product_38 + product_9 + sum_37 - product_37 - product_2*sum_4) - product_43 - sum_38 - 2*product_14*product_39,
        ),
        (
            product_10*sum_15,
            expit_1*(sum_39*y - sum_26 - sum_39*sum_4) + product_24*sum_15,
            sum_34 + expit_1*(sum_39*sum_4 - sum_32 - sum_39*y) + product_26*(y - mean_2y) + sum_39*sum_40 + product_11*product_28*(y - mean_2y),
            product_25 + expit_1*(sum_42*y + sum_43*u - sum_4*sum_42 - sum_43*sum_7) + product_18/scatter_uu**3 + product_28*product_44 + expit_1*expit_2*sum_15**2 - sum_33*(sum_41*(u - mean_2u) - 4*product_39*product_48 - product_45*(y - mean_2y) - product_47*product_50) - sum_40*(2*scatter_uy**4*(y - mean_2y)/(scatter_uu**4*sum_2**3) + 2*scatter_uy**2*(y - mean_2y)/(scatter_uu**3*sum_2**2) - product_45*(u - mean_2u) - 4*product_49*(u - mean_2u) - product_46*product_47*(u - mean_2u)),
            sum_50 + expit_1*(sum_48 + sum_46*u - sum_46*sum_7) - sum_33*(sum_44*(u - mean_2u) - sum_49),
            expit_1*(sum_39*u - sum_52 - sum_39*sum_7) + product_56*sum_19,
            sum_54 + expit_1*(sum_39*sum_7 - sum_53 - sum_39*u) + product_26*(u - mean_2u) + sum_33*sum_39 + product_11*product_28*(u - mean_2u),
            sum_58,
        ),
        (
            product_10*sum_17,
            sum_28,
            sum_35,
            sum_50 + expit_1*(sum_48 + sum_59*u - sum_59*sum_7) - sum_33*(2*scatter_uy**4*(u - mean_2u)/(scatter_uu**4*sum_2**3) + 2*scatter_uy**2*(u - mean_2u)/(scatter_uu**3*sum_2**2) - sum_49),
            product_28 + expit_1*(sum_60*y + sum_61*u - sum_4*sum_60 - sum_61*sum_7) + (p - 2)/(2*scatter_yy**2) + expit_1*expit_2*sum_17**2 - z**2/scatter_yy**3 - sum_33*(2*scatter_uy**2*(u - mean_2u)/(scatter_uu**2*sum_2**3) - product_50*scatter_uy/scatter_uu) - sum_40*(product_50 - product_46*scatter_uy*(u - mean_2u)/scatter_uu),
            sum_63,
            sum_64,
            expit_1*(sum_69 + sum_67*u - sum_67*sum_7) - sum_70 - sum_33*(sum_65 - 2*product_55 - product_11*product_58*(u - mean_2u)),
        ),
        (
            product_10*sum_19,
            sum_29,
            product_40*sum_19,
            expit_1*(product_69 + product_12*u - product_67 - product_68 - sum_52) + product_56*sum_19,
            sum_63,
            expit_1*expit_2*sum_19**2 - expit_1/sum_2,
            product_70*sum_20,
            expit_1*(product_71 + sum_72 + product_2*sum_7 - product_72 - product_2*u) + product_70*sum_24,
        ),
        (
            product_10*sum_20,
            product_24*sum_20,
            sum_36,
            sum_54 + expit_1*(product_67 + product_68 - product_69 - sum_53 - product_12*u) + product_12*(u - mean_2u) + product_4*scatter_uy*(u - mean_2u),
            sum_64,
            product_70*sum_20,
            expit_1/sum_2 + expit_1*expit_2*sum_20**2 - 1/sum_2,
            2*product_41 + expit_1*(product_72 + sum_73 + product_2*u - product_71 - product_2*sum_7) + expit_1*expit_2*sum_20*sum_24 - 2*product_42 - product_2*(u - mean_2u),
        ),
        (
            product_10*sum_24,
            expit_1*(sum_31 + sum_4*sum_74 - sum_74*y) + product_24*sum_24,
            expit_1*(sum_37 + sum_74*y - sum_4*sum_74) - product_43/2 - sum_38 - product_14*product_39 - sum_40*sum_74,
            sum_58,
            expit_1*(sum_69 + sum_76*u - sum_7*sum_76) - sum_70 - sum_33*(sum_65 + sum_75*(u - mean_2u)),
            expit_1*(sum_72 + sum_7*sum_74 - sum_74*u) + product_70*sum_24,
            expit_1*(sum_73 + sum_74*u - sum_7*sum_74) + expit_1*expit_2*sum_20*sum_24 + 2*scatter_uy*(y - mean_2y)/(scatter_uu*sum_2**2) - product_42 - product_2*sum_33 - sum_33*sum_74,
            sum_74 + expit_1*(sum_77*y + sum_79*u - sum_4*sum_77 - sum_7*sum_79) + expit_1*expit_2*sum_24**2 - sum_33*(sum_78*(u - mean_2u) - 6*product_30*product_39 - product_11*product_74*(y - mean_2y)) - sum_40*(2*product_39/scatter_uu + product_14*product_74*(y - mean_2y) - 6*product_55 - product_11*product_74*(u - mean_2u)),
        ),
    )


def compute_everywhere_axis_interior(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> tuple[tuple[Real, ...], ...]:
    """The same where the transverse parameters are 0, in far fewer operations."""
    u, y, z = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, _, _, _ = parameters
    power_1 = (1 - prior)**2
    product_1 = 1/(2*scatter_uu)
    product_9 = u/scatter_uu**2
    product_18 = 1/(2*scatter_uu**2)
    product_22 = (u - mean_2u)/scatter_uu**2
    product_24 = 1/(scatter_uu*scatter_yy)
    power_2 = (u - mean_2u)**2
    product_25 = (mean_1u - mean_2u)/scatter_uu**3
    product_27 = 1/(2*scatter_yy**2)
    product_28 = y/scatter_yy**2
    product_31 = y**2/scatter_yy**2
    product_33 = u/(scatter_uu*scatter_yy)
    product_37 = 1/(scatter_uu**2*scatter_yy)
    sum_1 = prior/power_1 + 1/(1 - prior)
    product_2 = product_1*(mean_1u + mean_2u)
    product_5 = product_1*(mean_1u - mean_2u)
    product_10 = product_9*(mean_1u - mean_2u)
    product_19 = product_18*(mean_1u + mean_2u)
    product_20 = product_18*(mean_1u - mean_2u)
    product_34 = product_24*(mean_1u + mean_2u)/2
    product_35 = product_24*(mean_1u - mean_2u)/2
    product_4 = sum_1*(1 - prior)
    sum_2 = u*(mean_1u - mean_2u)/scatter_uu + log(prior/(1 - prior)) - product_2*(mean_1u - mean_2u)
    sum_3 = u/scatter_uu - product_2 - product_5
    sum_4 = product_2 - product_5 - u/scatter_uu
    sum_5 = (mean_1u - mean_2u)*(mean_1u + mean_2u)/(2*scatter_uu**2) - product_10
    expit_1 = expit(sum_2)
    expit_2 = expit(-sum_2)
    product_3 = expit_1*sum_1/prior
    product_12 = expit_1*y/scatter_yy
    product_14 = expit_1*y/(scatter_uu*scatter_yy)
    product_29 = -expit_1*product_28
    sum_11 = expit_1*product_28 - product_28
    product_30 = expit_1*(mean_1u - mean_2u)/scatter_uu
    product_17 = expit_1*expit_2*sum_3
    sum_8 = expit_1*(product_20 + product_9 - product_19) + expit_1*expit_2*sum_4*sum_5 - product_22
    product_32 = expit_1*expit_2*product_31
    product_6 = product_3*(1 - prior)
    product_13 = expit_2*product_12*product_4/prior
    product_21 = expit_2*product_12*sum_3
    product_23 = expit_2*product_12*sum_4
    product_26 = expit_2*product_12*sum_5
    product_15 = product_14*(mean_1u - mean_2u)
    sum_12 = product_28*product_30 - product_28*(u - mean_2u)/scatter_uu
    product_36 = expit_2*product_30*product_31
    sum_6 = expit_1*(product_19 + product_20 - product_9) + product_17*sum_5
    product_7 = expit_2*product_6*sum_3
    product_8 = expit_2*product_6*sum_4
    product_11 = expit_2*product_6*sum_5
    product_16 = -expit_2*product_15*product_4/prior
    sum_7 = -product_14 - expit_2*product_15*sum_3
    sum_9 = product_14 - product_24*y - expit_2*product_15*sum_4
    sum_10 = expit_1*y*(mean_1u - mean_2u)/(scatter_uu**2*scatter_yy) - expit_2*product_15*sum_5 - product_22*y/scatter_yy
    sum_13 = expit_1*(product_34 + product_35 - product_33) - product_36
    sum_14 = product_36 + expit_1*(product_33 + product_35 - product_34) - product_24*(u - mean_2u)
    return (
        (
            expit_1*(1 - prior)*(2/power_1 + 2*prior/(1 - prior)**3)/prior + expit_1*expit_2*power_1*sum_1**2/prior**2 - 1/power_1 - product_3 - expit_1*product_4/prior**2,
            product_7,
            product_8,
            product_11,
            0,
            product_13,
            -product_13,
            product_16,
        ),
        (
            product_7,
            expit_1*expit_2*sum_3**2 - expit_1/scatter_uu,
            product_17*sum_4,
            sum_6,
            0,
            product_21,
            -product_21,
            sum_7,
        ),
        (
            product_8,
            product_17*sum_4,
            expit_1/scatter_uu + expit_1*expit_2*sum_4**2 - 1/scatter_uu,
            sum_8,
            0,
            product_23,
            -product_23,
            sum_9,
        ),
        (
            product_11,
            sum_6,
            sum_8,
            product_18 + expit_1*(2*product_25*u - product_25*(mean_1u + mean_2u)) + expit_1*expit_2*sum_5**2 - power_2/scatter_uu**3,
            0,
            product_26,
            -product_26,
            sum_10,
        ),
        (
            0,
            0,
            0,
            0,
            product_27 + product_27*(p - 2) - y**2/scatter_yy**3 - z**2/scatter_yy**3,
            product_29,
            sum_11,
            sum_12,
        ),
        (
            product_13,
            product_21,
            product_23,
            product_26,
            product_29,
            product_32 - expit_1/scatter_yy,
            -product_32,
            sum_13,
        ),
        (
            -product_13,
            -product_21,
            -product_23,
            -product_26,
            sum_11,
            -product_32,
            product_32 + expit_1/scatter_yy - 1/scatter_yy,
            sum_14,
        ),
        (
            product_16,
            sum_7,
            sum_9,
            sum_10,
            sum_12,
            sum_13,
            sum_14,
            product_24 + expit_1*(2*product_10/scatter_yy - product_37*(mean_1u - mean_2u)*(mean_1u + mean_2u)) + product_32*(mean_1u - mean_2u)**2/scatter_uu**2 - power_2*product_37 - product_31/scatter_uu,
        ),
    )


def compute_everywhere_loss(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
    p: Real,
) -> Real:
    """The objective's integrand."""
    u, y, z = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    sum_1 = scatter_yy - scatter_uy**2/scatter_uu
    product_1 = (y - mean_2y)/sum_1
    product_2 = scatter_uy/(scatter_uu*sum_1)
    sum_2 = 1/scatter_uu + scatter_uy**2/(scatter_uu**2*sum_1)
    product_3 = (mean_1y - mean_2y)/sum_1
    sum_3 = product_3 - product_2*(mean_1u - mean_2u)
    sum_4 = sum_2*(mean_1u - mean_2u) - product_3*scatter_uy/scatter_uu
    return (log(2*pi)/2)*p + z**2/(2*scatter_yy) + (u - mean_2u)*(sum_2*(u - mean_2u) - product_1*scatter_uy/scatter_uu)/2 + (y - mean_2y)*(product_1 - product_2*(u - mean_2u))/2 + (p - 2)*log(scatter_yy)/2 + log(scatter_uu)/2 + log(sum_1)/2 - logaddexp(0, sum_3*y + sum_4*u + log(prior/(1 - prior)) - sum_3*(mean_1y + mean_2y)/2 - sum_4*(mean_1u + mean_2u)/2) - log(1 - prior)


def compute_rule_levels(
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, the coefficients of 1, u and y in a level that is negative inside."""
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    product_1 = (mean_1y - mean_2y)/(scatter_yy - scatter_uy**2/scatter_uu)
    sum_1 = product_1 - scatter_uy*(mean_1u - mean_2u)/(scatter_uu*(scatter_yy - scatter_uy**2/scatter_uu))
    sum_2 = (mean_1u - mean_2u)*(1/scatter_uu + scatter_uy**2/(scatter_uu**2*(scatter_yy - scatter_uy**2/scatter_uu))) - product_1*scatter_uy/scatter_uu
    return (
        (
            sum_1*(mean_1y + mean_2y)/2 + sum_2*(mean_1u + mean_2u)/2 - log(prior/(1 - prior)),
            -sum_2,
            -sum_1,
        ),
    )


def compute_rule_speeds(
    point: Sequence[Real],
    label: Real,
    parameters: Sequence[Real],
) -> tuple[tuple[Real, ...], ...]:
    """For each face, its outward speed at the point as each parameter grows."""
    u, y, _ = point
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    product_1 = scatter_uy**2/scatter_uu
    product_2 = (mean_1u - mean_2u)/scatter_uu
    sum_2 = mean_1y/2 + mean_2y/2
    sum_4 = mean_1u/2 + mean_2u/2
    product_9 = (mean_1u - mean_2u)/scatter_uu**2
    product_11 = scatter_uy**3/scatter_uu**3
    product_14 = 2/scatter_uu**3
    product_3 = (mean_1y - mean_2y)/(scatter_yy - product_1)
    product_4 = scatter_uy**2/(scatter_yy - product_1)
    product_7 = y/(scatter_yy - product_1)
    product_10 = scatter_uy/(scatter_yy - product_1)
    product_12 = (mean_1y - mean_2y)/(scatter_yy - product_1)**2
    product_16 = scatter_uy/(scatter_uu*(scatter_yy - product_1))
    product_5 = sum_2/(scatter_yy - product_1)
    product_15 = product_9*scatter_uy**2/(scatter_yy - product_1)**2
    sum_1 = 1/scatter_uu + product_4/scatter_uu**2
    product_8 = product_7*scatter_uy/scatter_uu
    product_13 = product_12*scatter_uy**2/scatter_uu**2
    sum_6 = product_11*product_12 + (mean_1u - mean_2u)*(-1/scatter_uu**2 - product_14*product_4 - scatter_uy**4/(scatter_uu**4*(scatter_yy - product_1)**2)) + product_3*scatter_uy/scatter_uu**2
    sum_7 = scatter_uy*(mean_1u - mean_2u)/(scatter_uu*(scatter_yy - product_1)**2) - product_12
    product_6 = product_5*scatter_uy/scatter_uu
    sum_9 = product_7 + product_16*sum_4 - product_5 - product_16*u
    sum_8 = product_12*scatter_uy/scatter_uu - product_15
    sum_10 = 2*scatter_uy*(mean_1y - mean_2y)/(scatter_uu*(scatter_yy - product_1)**2) - 2*product_15 - product_2/(scatter_yy - product_1)
    sum_3 = product_3*scatter_uy/(2*scatter_uu) - sum_1*(mean_1u - mean_2u)/2
    sum_5 = product_10*product_9 + product_11*(mean_1u - mean_2u)/(scatter_yy - product_1)**2 - product_13
    sum_11 = (mean_1u - mean_2u)*(2*product_10/scatter_uu**2 + product_14*scatter_uy**3/(scatter_yy - product_1)**2) - 2*product_13 - product_3/scatter_uu
    return (
        (
            (1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/(prior*sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2)),
            (product_6 + sum_3 + sum_1*u - product_8 - sum_1*(mean_1u + mean_2u)/2)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (product_8 + sum_3 + sum_1*sum_4 - product_6 - sum_1*u)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (sum_5*y + sum_6*u - sum_2*sum_5 - sum_4*sum_6)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (sum_7*y + sum_8*u - sum_2*sum_7 - sum_4*sum_8)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (sum_9 + product_2*scatter_uy/(2*(scatter_yy - product_1)) - product_3/2)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (scatter_uy*(mean_1u - mean_2u)/(2*scatter_uu*(scatter_yy - product_1)) - product_3/2 - sum_9)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
            (sum_10*y + sum_11*u - sum_10*sum_2 - sum_11*sum_4)/sqrt((product_3*scatter_uy - (mean_1u - mean_2u)*(1 + product_1/(scatter_yy - product_1)))**2/scatter_uu**2 + (mean_2y + product_2*scatter_uy - mean_1y)**2/(scatter_yy - product_1)**2),
        ),
    )


def compute_rule_jacobian(parameters: Sequence[Real]) -> tuple[tuple[Real, ...], ...]:
    """The derivatives of b, A_u and A_y of rule (2) in the parameters."""
    prior, mean_1u, mean_2u, scatter_uu, scatter_yy, mean_1y, mean_2y, scatter_uy = parameters
    sum_1 = scatter_yy - scatter_uy**2/scatter_uu
    sum_3 = mean_1y/2 + mean_2y/2
    sum_5 = mean_1u/2 + mean_2u/2
    product_3 = scatter_uy/scatter_uu**2
    product_4 = scatter_uy**3/scatter_uu**3
    product_7 = scatter_uy**2/scatter_uu**2
    product_9 = 2/scatter_uu**3
    product_1 = scatter_uy**2/sum_1
    product_5 = (mean_1u - mean_2u)/sum_1**2
    product_6 = (mean_1y - mean_2y)/sum_1**2
    product_8 = (mean_1y - mean_2y)/sum_1
    product_10 = 1/(scatter_uu*sum_1)
    product_2 = scatter_uy*sum_3/(scatter_uu*sum_1)
    sum_2 = 1/scatter_uu + product_1/scatter_uu**2
    sum_6 = product_4*product_5 + product_3*(mean_1u - mean_2u)/sum_1 - product_6*product_7
    sum_8 = scatter_uy*(mean_1u - mean_2u)/(scatter_uu*sum_1**2) - product_6
    sum_9 = product_6*scatter_uy/scatter_uu - product_5*product_7
    sum_7 = product_3*product_8 + product_4*product_6 + (mean_1u - mean_2u)*(-1/scatter_uu**2 - product_1*product_9 - scatter_uy**4/(scatter_uu**4*sum_1**2))
    sum_10 = product_8/2 - scatter_uy*(mean_1u - mean_2u)/(2*scatter_uu*sum_1)
    sum_12 = (mean_1u - mean_2u)*(2*product_3/sum_1 + product_9*scatter_uy**3/sum_1**2) - 2*product_6*product_7 - product_8/scatter_uu
    product_11 = product_10*scatter_uy*sum_5
    sum_11 = 2*scatter_uy*(mean_1y - mean_2y)/(scatter_uu*sum_1**2) - product_10*(mean_1u - mean_2u) - 2*product_5*product_7
    product_12 = -product_10*scatter_uy
    sum_4 = sum_2*(mean_1u - mean_2u)/2 - scatter_uy*(mean_1y - mean_2y)/(2*scatter_uu*sum_1)
    return (
        (
            (1 - prior)*(prior/(1 - prior)**2 + 1/(1 - prior))/prior,
            product_2 - sum_4 - sum_2*(mean_1u + mean_2u)/2,
            sum_2*sum_5 - product_2 - sum_4,
            -sum_3*sum_6 - sum_5*sum_7,
            -sum_3*sum_8 - sum_5*sum_9,
            product_11 - sum_10 - sum_3/sum_1,
            sum_3/sum_1 - product_11 - sum_10,
            -sum_11*sum_3 - sum_12*sum_5,
        ),
        (0, sum_2, -sum_2, sum_7, sum_9, product_12, product_10*scatter_uy, sum_12),
        (0, product_12, product_10*scatter_uy, sum_6, sum_8, 1/sum_1, -1/sum_1, sum_11),
    )
