"""Each paper's figures beside ours."""

from benchmarks.validation.study import COVARIATES, by, pair, section, table

YEARS = ["2014..2019"]
SATELLITE = {"target": "satellite_pm25", "grid": "china"}
FACTORS = ["population", "nightlights", "elevation", "landcover"]
HOLDOUTS = [{"scheme": "sample", "holdout": 0.1}, {"scheme": "block", "holdout": 0.1}]
SHORT_STEPS = 500


def wang(study):
    rows = []
    for period in ("2015", "2019-spring", "2019-summer", "2019-autumn", "2019-winter"):
        found = study.compare(["bpnn", "sbpnn"], [period], [by("fold_station")])
        plain, spatial, idw = (found[kind][0] for kind in ("bpnn", "sbpnn", "idw"))
        fitting = (f"{each['fitting']['r2']:.3f}" for each in (plain, spatial))
        rows.append([period, plain["n"], *fitting, *map(pair, (plain, spatial, idw))])
    rows.insert(0, ["Paper, 2015", 1280, "0.80", "0.89", "0.75", "0.89", ""])
    request = {
        "kind": "sbpnn",
        "periods": ["2015"],
        "covariates": COVARIATES,
        "validation": [by("fold_station")],
    }

    def swept(parameter, values):
        found = study.job("/v1/analyses/sweep", parameter=parameter, values=values, **request)
        scores = [row["validation"][0] for row in found["rows"]]
        fitting, held_out = (
            [f"{each['r2']:.3f}" for each in part]
            for part in ([s["fitting"] for s in scores], scores)
        )
        return table(
            [f"`{parameter}`", *values], [["Fitting R²", *fitting], ["Held-out R²", *held_out]]
        )

    return section(
        "Wang et al. (2019): BPNN against S-BPNN",
        "By `fold_station`. The paper's seasons are those of 2015, and its table of them is not "
        "in our copy; it says that S-BPNN wins in each, with the least error in summer and the "
        "most in winter. It averages its folds' scores, and we pool the predictions.",
        table(["Period", "Sites", "BPNN fit R²", "S-BPNN fit R²", "BPNN", "S-BPNN", "`idw`"], rows),
        "The paper chose 7 hidden units and 3 neighbours. S-BPNN on 2015:",
        swept("hidden", [1, 3, 7, 15, 33]),
        swept("k", [1, 2, 3, 5, 10]),
    )


def yang(study):
    schemes = [{"scheme": "sample"}, by("division"), {"scheme": "time"}, by("fold_station")]
    forest = {"kind": "rf", "params": {"slv": True}}
    found = study.compare([forest, "lstm"], YEARS, schemes)
    lead = {"kind": "lstm", "params": {"lead": 1}}
    ahead = [pair(each) for each in study.compare([lead], YEARS, schemes[:2] + schemes[3:])["lstm"]]
    monthly = study.compare(["lstm"], ["2019-01..2019-12"], [{"scheme": "station", "folds": 4}])
    return section(
        "Yang et al. (2024): forest against LSTM",
        "The paper has 2014-2021, with yearly covariates. Ours do not vary by year, so the "
        "forest needs the SLV to tell years apart. Our LSTM sees each period's covariates and "
        "SLV, and never the place's own past. All rows but the last of ours are scored on "
        "2016-2019, the years with a full window. `lead` 1 is the paper's reading, and is scored "
        "on 2017-2019; leaving a year out would leave it no window to train on.",
        table(
            ["Model", "By sample", "By division", "By year", "By `fold_station`"],
            [
                ["Paper, forest", "0.93 / 4.59", "0.54", "0.64", ""],
                ["Paper, LSTM", "0.75", "0.64 to 0.75", "0.64 to 0.75", ""],
                *([f"`{kind}`", *map(pair, results)] for kind, results in found.items()),
                ["`lstm`, `lead` 1", *ahead[:2], "", ahead[2]],
            ],
        ),
        f"On the months of 2019, by station in four folds, `lstm` gives {pair(monthly['lstm'][0])} "
        f"and `idw` {pair(monthly['idw'][0])}.",
    )


def screening(study):
    found = study.job(
        "/v1/analyses/screening", periods=["2015"], covariates=[*COVARIATES, "landcover"]
    )
    paper = {
        "aod": "r 0.45, q 0.17, kept",
        "temperature": "q 0.34, kept",
        "precipitation": "r -0.25, q 0.23, kept",
        "pressure": "VIF 16.91, kept",
        "elevation": "VIF 13.43, dropped",
        "ndvi": "kept",
        "landcover": "q 0.076, dropped",
    }
    rows = [
        [
            each["name"],
            *(
                "" if each[name] is None else f"{each[name]:.2f}"
                for name in ("pearson", "vif", "q")
            ),
            *(f"{each[name]:.1g}" for name in ("p", "p_noncentral")),
            each["reason"],
            paper.get(each["name"], ""),
        ]
        for each in found["variables"]
    ]
    return section(
        "Yang et al. (2024): screening",
        "Ours is on 2015, with eight natural-break strata; the paper's is on 2014-2021, with eight "
        "or ten. We select on the central p, and the paper on the non-central one. Of a collinear "
        "pair we keep the higher q, and the paper chose by judgement. Moran's I of PM2.5 is "
        f"{found['morans_i']['i']:.2f}.",
        table(["Covariate", "r", "VIF", "q", "p", "Non-central p", "Verdict", "Paper"], rows),
    )


def _accuracies(random, block):
    shares = (
        random["training_accuracy"],
        random["accuracy"],
        random["overall_accuracy"],
        block["accuracy"],
    )
    return [f"{share:.2%}" for share in shares]


_HEADERS = ["Training", "Random 10%", "Overall", "Held-out blocks"]


def li(study):
    request = {"covariates": FACTORS, "params": SATELLITE}
    found = study.compare(["cnn"], ["2021"], HOLDOUTS, **request)
    minutes = study.seconds / 60
    found = study.compare(["gwr", "rf"], ["2021"], HOLDOUTS, **request) | found
    random, block = found["cnn"]
    baselines = {
        "Interpolation (`idw`)": "interpolation_accuracy",
        "Commonest class": "majority_accuracy",
    }
    return section(
        "Li et al. (2019): CNN against GWR",
        "The share of cells in the right one of 11 classes, on "
        f"{random['n'] + random['fitting']['n']:,} cells of 0.1°. Our target is satellite PM2.5 "
        "for 2021 (ACAG V5.GL.03), from population, night lights, elevation and land cover "
        "(MODIS); the paper's is for 2010, on 96,337 cells. Its headline, the overall figure, "
        "counts training cells. A random 10% of cells lie beside training cells, so that figure "
        "mostly measures interpolation; only held-out blocks show what the factors themselves "
        "tell.",
        table(
            ["Model", *_HEADERS],
            [
                ["Paper, CNN", "98.71%", "93.29%", "97.85%", ""],
                ["Paper, GWR", "", "", "72.81%", ""],
                *([f"`{kind}`", *_accuracies(*found[kind])] for kind in ("cnn", "gwr", "rf")),
                *(
                    [name, "", f"{random[key]:.2%}", "", f"{block[key]:.2%}"]
                    for name, key in baselines.items()
                ),
            ],
        ),
        f"The CNN's continuous estimate scores {pair(random)} on the random cells and "
        f"{pair(block)} on the blocks. Its two fits, side by side on one core each, took "
        f"{minutes:.0f} minutes.",
    )


def influence(study):
    found = study.job(
        "/v1/analyses/influence",
        periods=["2021"],
        covariates=FACTORS,
        params=SATELLITE | {"steps": SHORT_STEPS},
        subsets=[["elevation", "landcover"]],
    )
    paper = {
        " + ".join(FACTORS): "93.29%",
        "population": "36.13%",
        "nightlights": "40.91% (GDP)",
        "elevation": "83.17%",
        "landcover": "72.37%",
        "elevation + landcover": "87.95%",
    }
    rows = [
        [factors, paper[factors], *_accuracies(*row["validation"])]
        for row in found["rows"]
        if row["kind"] == "cnn" and (factors := " + ".join(row["covariates"]))
    ]
    return section(
        "Li et al. (2019): spatial influence",
        f"The CNN on each set of factors, with {SHORT_STEPS} steps, a tenth of the default. So the "
        "rows compare with each other, and all fall short of full training.",
        table(["Factors", "Paper, random 10%", *_HEADERS], rows),
    )
