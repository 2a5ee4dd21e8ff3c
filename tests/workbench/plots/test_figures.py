import matplotlib as mpl
import nbformat
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from nbclient import NotebookClient

import twomeans as tm


def create_axes(**options):
    return Figure().add_subplot(**options)


@pytest.mark.parametrize(
    ("options", "jumps"), [({}, 1), ({"penalty": "medoids"}, 3), ({"trim": 0.2}, 4)]
)
def test_curve_is_broken_at_each_jump(options, jumps):
    model = tm.Mixture(5, 1, 0.4)
    x, y = tm.plots.influence_curves(model, create_axes(), **options).lines[1].get_data()
    drawn = np.isfinite(x)
    assert (~drawn).sum() == jumps
    assert y[drawn] == pytest.approx(tm.analyze(model, **options).influence(x[drawn, None]))


def test_a_balanced_model_gets_the_second_order():
    ax = tm.plots.influence_curves([tm.Mixture(2), tm.Mixture(4)], create_axes())
    assert ax.get_ylabel().startswith("IF2")
    assert ax.get_legend_handles_labels()[1] == ["Δ = 2", "Δ = 4"]


def test_arce_marks_the_crossings():
    ax = tm.plots.arce_curves(tm.Mixture(3), create_axes())
    assert {text.get_text() for text in ax.texts} == {"3.011", "2.393"}


def test_a_loss_that_does_not_exist_is_omitted():
    model = tm.Mixture(3, family="student(3)")
    ax = tm.plots.loss_curves(model, create_axes(), penalty="medoids", deltas=[2, 3])
    assert ax.get_legend_handles_labels()[1] == ["2-medoids", "logistic"]


def test_infinite_sensitivity_is_drawn_at_the_last_tick():
    ax = tm.plots.tradeoff(tm.Mixture(3, 1), create_axes(), huber=[1], trims=[0.1])
    assert ax.get_xticklabels()[-1].get_text() == "∞"
    assert ax.lines[0].get_xdata()[0] == ax.get_xticks()[-1]


def test_surface_is_saved_and_invalid_arguments_raise(tmp_path):
    ax = tm.plots.influence_surface(tm.Mixture(4, 3, 0.4), create_axes(projection="3d"), trim=0.1)
    tm.plots.save(ax, tmp_path / "surface.pdf")
    assert (tmp_path / "surface.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(ValueError, match="3-D axes"):
        tm.plots.influence_surface(tm.Mixture(4), create_axes())
    with pytest.raises(tm.NotOptimalError):
        tm.plots.loss_curves(tm.Mixture(4, pi1=0.4), create_axes())


def test_labels_on_the_callers_axes_do_not_use_latex():
    with mpl.rc_context({"text.usetex": True}):
        ax = create_axes(title="$x$")
        tm.plots.tradeoff(tm.Mixture(3, 1), ax, huber=[1], trims=[])
    assert {text.get_text() for text in ax.findobj(Text) if text.get_usetex()} <= {"", "$x$"}
    assert ax.title.get_usetex()


def test_first_plot_in_a_jupyter_kernel_keeps_inline_plots_enabled(monkeypatch, tmp_path):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    sources = [
        "import twomeans as tm; X = [[0], [1], [5], [6]]; fit = tm.TwoMeans().fit(X); fit.plot(X);",
        "from matplotlib import pyplot; pyplot.plot([0, 1]);",
        "fit.plot(X);",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook, startup_timeout=300).execute()
    image_counts = [
        sum("image/png" in output.get("data", {}) for output in cell.outputs)
        for cell in notebook.cells
    ]
    assert image_counts == [1, 1, 1]


def test_tradeoff_joins_the_instances_of_a_built_in():
    model, penalties = tm.Mixture(3, 1), ["tukey(5)", "log(1 + x^2)", "tukey(3)", "huber(1)"]
    ax = tm.plots.tradeoff(model, create_axes(), penalties=penalties)
    assert ax.get_legend_handles_labels()[1] == ["2-means", "tukey(c)", "log(1 + x^2)", "huber(1)"]
    results = [tm.analyze(model, penalty) for penalty in ("tukey(3)", "tukey(5)")]
    expected = [[r.gross_error_sensitivity, tm.a_loss(3, 1) / r.a_loss] for r in results]
    assert ax.lines[1].get_xydata().ravel() == pytest.approx([*expected[0], *expected[1]])
