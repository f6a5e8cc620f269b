from heedful.tasks.documents import sample

PROBES = [
    {"text": "Seen in clinic today. Pt. c/o ankle swelling. No fever.\nMedications reviewed. Zzyzx seen."},
    {"sentences": ["Denies dysuria.", "Exam shows fever.", "Orthopnea", "Sleeps well."]},
    {"sentences": ["Presents with cloudy urine since the weekend."], "candidates": ["N39.0", "J18.9"]},
]


def generate(signal):
    return sample.generate(400, signal=signal)


def tied(data):
    return data


def snapshots(data):
    rows = data["documents"]
    yield rows, {row.document_id: {"text": row.text} for row in rows.itertuples()}


def training_step(model, network, examples, rng, fields=lambda row: {}):
    """The bundle keeps the mean of the folds' linear terms, so here the step has that too."""
    model.folds[:] = -1
    step = model.collate(examples, rng)
    scores = network(step.words, step.documents).softmax(1).tolist()
    for row, own in zip(model.split.examples.frame.iloc[examples].itertuples(), scores, strict=True):
        yield {"text": row.text, **fields(row)}, dict(zip(model.task.labels.ids, own, strict=True))
