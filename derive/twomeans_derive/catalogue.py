"""The built-in penalties and families. To add one, add a line and run ``twomeans generate``.

A built-in is a formula with a name. Each parameter is positive, and below its bound if it has one.
A bound in text, "below c" or "at most c", names a later parameter. Where several parameters are
kinks, their names are in alphabetical order.
"""

# name: (formula in x, {parameter: upper bound})
PENALTIES: dict[str, tuple[str, dict[str, int | str | None]]] = {
    "means": ("x^2", {}),
    "medoids": ("x", {}),
    "power": ("x^q", {"q": None}),
    "huber": ("x^2/2 if x <= k else k*(x - k/2)", {"k": None}),
    "pseudo-huber": ("k^2*(sqrt(1 + (x/k)^2) - 1)", {"k": None}),
    "log-cosh": ("log(cosh(x))", {}),
    "cauchy": ("c^2/2*log(1 + (x/c)^2)", {"c": None}),
    "welsch": ("c^2/2*(1 - exp(-(x/c)^2))", {"c": None}),
    "tukey": ("c^2/6*(1 - (1 - (x/c)^2)^3) if x <= c else c^2/6", {"c": None}),
    "hampel": (
        "x^2/2 if x <= a else a*(x - a/2) if x <= b "
        "else a*(x - a/2 - (x - b)^2/(2*(c - b))) if x <= c else a*(b + c - a)/2",
        {"a": "at most b", "b": "below c", "c": None},
    ),
}

# name: (generator g in the squared radius r and the dimension p, {parameter: upper bound})
FAMILIES: dict[str, tuple[str, dict[str, int | str | None]]] = {
    "normal": ("exp(-r/2)", {}),
    "student": ("(1 + r/nu)^(-(nu + p)/2)", {"nu": None}),
    "contaminated-normal": (
        "(1 - weight)*exp(-r/2) + weight/scale^p*exp(-r/(2*scale^2))",
        {"weight": 1, "scale": None},
    ),
    "power-exponential": ("exp(-r^beta/2)", {"beta": None}),
}
