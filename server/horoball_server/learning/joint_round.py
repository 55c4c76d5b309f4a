"""The round that ends a shop's plan. It carries three small tasks for the battery and the days of one."""

from dataclasses import dataclass, replace

from horoball.arrays import Arrays
from horoball.private_sum.protocol import NoisySum
from horoball.tasks.joint import JointTask, inputs_of_part, joint_inputs
from horoball_server.learning.buyers.training import BuyersStep
from horoball_server.learning.histories.histories_round import HistoriesStep
from horoball_server.learning.segments.segments_round import SegmentsStep
from horoball_server.learning.step import Knowledge, RoundForecast, Step


@dataclass(frozen=True)
class JointStep:
    """The step that runs three others in one round. Each field is one's fraction of the learning budget."""

    buyers: float
    histories: float
    segments: float
    task: str = JointTask.name

    @property
    def fraction(self) -> float:
        return self.buyers + self.histories + self.segments

    @property
    def steps(self) -> list[Step]:
        """The steps that share the round."""
        return [BuyersStep(self.buyers), HistoriesStep(self.histories), SegmentsStep(self.segments)]

    def inputs(self, knowledge: Knowledge, forecast: RoundForecast) -> Arrays:
        """Return the inputs of the steps that have something to ask. They divide the budget of any that has not."""
        parts = {}
        for step in self.steps:
            noise = forecast.noise * (self.fraction / step.fraction) ** 0.5
            if (own := step.inputs(knowledge, replace(forecast, noise=noise))) is not None:
                parts[step.task] = step.fraction, own
        return joint_inputs(parts)

    def consume(self, knowledge: Knowledge, inputs: Arrays, total: NoisySum) -> Knowledge:
        """Return the knowledge after each step has learned from its own part of the sum."""
        task = JointTask(knowledge.schema, inputs)
        parts = task.parts(total.values)
        for step in self.steps:
            if step.task in parts:
                own = replace(total, values=parts[step.task], noise=total.noise / task.weights[step.task])
                knowledge = step.consume(knowledge, inputs_of_part(inputs, step.task), own)
        return knowledge
