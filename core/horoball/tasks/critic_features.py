from horoball.tasks.critic import INDICES as INDICES  # MOVED  # noqa
from horoball.tasks.critic import Features as Features  # MOVED  # noqa
