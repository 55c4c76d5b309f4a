from horoball.schema.sensitive_flags import pins_for as pinned  # MOVED  # noqa
from horoball.schema.sensitive_flags import enforced as enforced  # MOVED  # noqa
from horoball.schema.sensitive_flags import is_disguised as disguised  # MOVED  # noqa
from horoball.schema.sensitive_flags import revise_schema as revised  # MOVED  # noqa
