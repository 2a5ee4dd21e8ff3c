# Written by `twomeans generate` from the derivations. Do not edit.
"""The built-ins: each one's formula, and its parameters' upper bounds."""

PENALTIES: dict[str, tuple[str, dict[str, int | str | None]]] = {
 'means': ('x^2', {}),
 'medoids': ('x', {}),
 'power': ('x^q', {'q': None}),
 'huber': ('x^2/2 if x <= k else k*(x - k/2)', {'k': None}),
 'pseudo-huber': ('k^2*(sqrt(1 + (x/k)^2) - 1)', {'k': None}),
 'log-cosh': ('log(cosh(x))', {}),
 'cauchy': ('c^2/2*log(1 + (x/c)^2)', {'c': None}),
 'welsch': ('c^2/2*(1 - exp(-(x/c)^2))', {'c': None}),
 'tukey': ('c^2/6*(1 - (1 - (x/c)^2)^3) if x <= c else c^2/6', {'c': None}),
 'hampel': ('x^2/2 if x <= a else a*(x - a/2) if x <= b else a*(x - a/2 - (x - b)^2/(2*(c - '
            'b))) if x <= c else a*(b + c - a)/2',
            {'a': 'at most b', 'b': 'below c', 'c': None}),
}

FAMILIES: dict[str, tuple[str, dict[str, int | str | None]]] = {
 'normal': ('exp(-r/2)', {}),
 'student': ('(1 + r/nu)^(-(nu + p)/2)', {'nu': None}),
 'contaminated-normal': ('(1 - weight)*exp(-r/2) + weight/scale^p*exp(-r/(2*scale^2))',
                         {'weight': 1, 'scale': None}),
 'power-exponential': ('exp(-r^beta/2)', {'beta': None}),
}
