"""One model on one data set: every verdict, and the summary of them."""

import dataclasses
from collections.abc import Sequence
from itertools import chain
from typing import Any

from tqdm import tqdm

from srmgap.detector import Detector
from srmgap_train.data.samples import Sample
from srmgap_train.evaluation import clips, figures, judging
from srmgap_train.evaluation.comparison import VIDEO, Judged
from srmgap_train.evaluation.report import Mistakes


class Trial:
    """Pictures are judged under each condition, and videos as they are."""

    def __init__(self, conditions: Sequence[str], mistakes: Mistakes | None) -> None:
        self.pictures: dict[str, list[judging.Verdict]] = {name: [] for name in conditions}
        self.clips: list[clips.ClipVerdict] = []
        self.problems, self.mistakes = judging.Problems(), mistakes

    def judge(self, detector: Detector, samples: Sequence[Sample], documents: int) -> None:
        pictures = [sample for sample in samples if not sample.is_video]
        portraits = [sample for sample in pictures if not sample.tampered] or pictures
        cases = chain[Sample | judging.Case](pictures, judging.document_cases(portraits, documents))
        with tqdm(total=len(samples) + 2 * documents, disable=None, leave=False) as progress:
            conditions = list(self.pictures)
            for case, found, result in judging.judge_all(
                detector, cases, conditions, self.problems
            ):
                for condition, verdict in found.items():
                    self.pictures[condition].append(verdict)
                if self.mistakes:
                    self.mistakes.consider(case, result)
                progress.update()
            videos = (sample for sample in samples if sample.is_video)
            for clip in clips.judge_all(detector, videos, self.problems):
                self.clips.append(clip)
                progress.update()

    def verdicts(self) -> dict[str, Sequence[Judged]]:
        """By condition."""
        return {**self.pictures, VIDEO: self.clips}

    def summary(self) -> dict[str, Any]:
        judged: list[Judged] = [*chain(*self.pictures.values()), *self.clips]
        problems = dataclasses.asdict(self.problems)
        return {
            "checks": list(dict.fromkeys(name for verdict in judged for name in verdict.scores)),
            "conditions": {
                condition: {
                    name: figures.figures(members)
                    for name, members in figures.groups(found).items()
                }
                for condition, found in self.pictures.items()
                if found
            },
            "video": clips.figures(self.clips),
            "problems": {kind: sorted(lines) for kind, lines in problems.items()},
        }
