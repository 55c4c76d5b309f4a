from horoball_simulator.life.script import PlannedCampaign as PlannedCampaign  # MOVED  # noqa
