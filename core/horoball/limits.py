"""Every limit that Horoball enforces, each with its reason. All sit well above real use."""

# Schema
MAX_CATEGORIES = 50_000  # Nine times Google's product taxonomy; its model still fits one message.
MAX_DEPTH = 16  # Published taxonomies have at most seven levels.
MAX_ATTRIBUTES = 64
MAX_ATTRIBUTE_VALUES = 256  # A column with more is an identifier, not an attribute.
MAX_NAME_CHARACTERS = 500  # Ids, names and paths, wherever a caller supplies one.
MAX_CANDIDATES = 10  # Suggestions in one error message.

# Lists
DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1_000  # A larger request gets this many.

# The private sum
MAX_VECTOR_LENGTH = 2**22  # Keeps a report within a message.
MAX_BOUND = 2**20  # Keeps a squared norm exact in float64, and within reach of a proof's slack.
MAX_NOISE_SCALE = 2**40  # With the greatest cohort at the greatest bound, a sum stays far from 2^63.
MAX_COHORT = 10_000_000  # The helper expands every seed at a release, which can then take over an hour.
MAX_CHARGES_PER_PERIOD = 1_000  # Per share of the budget. Each charged report uses up a part of delta.
MAX_OPEN_ROUNDS = 8  # That a phone looks at in one sync. An honest coordinator has at most three.
MAX_VERIFY_BATCH = 256  # The answers for the longest vectors then fill two thirds of a message.
MAX_ROUND_SECONDS = 30 * 86_400  # A replaced HPKE key is kept for as long as a report can wait.
CLOCK_SKEW_SECONDS = 300  # How far a phone's clock may be behind a round's opening.
SERVER_CLOCK_SKEW_SECONDS = 30  # How far the two servers' clocks may differ.

# Messages
MAX_MESSAGE_BYTES = 64 * 2**20  # The longest vector, or the largest catalog, with room to spare.
MAX_ARRAYS = 64  # In one model or one set of public inputs.

# Campaigns
MAX_CAMPAIGNS = 2_000  # Unsettled at one time. Every phone downloads and reports on all of them.
MAX_CAMPAIGNS_PER_MARKETER = 1_000  # So that one marketer cannot fill the catalog.
MAX_CATALOG_BYTES = 2**20  # What a phone on mobile data can bear. A usual campaign takes 200 to 500 bytes.
MAX_CATALOG_BYTES_PER_MARKETER = 2**18  # A quarter. It holds the largest audience, with ids of 60 characters.
MAX_CAMPAIGN_DAYS = 731
MAX_CAP_VIEWS = 100
MAX_MONEY_MINOR = 10**13  # Totals of many such amounts fit 64 bits, and one is exact in float64.
MAX_TITLE_CHARACTERS = 120  # Also a sponsor, coupon code, payee, key holder or request id.
MAX_BODY_CHARACTERS = 1_000
MAX_LINK_CHARACTERS = 2_000

# Experiments
MAX_VARIANTS = 4  # Each one more thins every arm, and adds comparisons that widen every interval.
MAX_GOALS = 3  # They share one reserve of a phone's budget. The results vector has room for this many.
MAX_WINDOW_DAYS = 90
MAX_EVENT_CHARACTERS = 40
MAX_PURCHASE_CATEGORIES = 100  # A purchase is one line of a receipt, or a few.

# Devices
MAX_CODES_PER_CALL = 100_000
MAX_SILENT_DAYS = 366  # A phone that is silent for longer is forgotten, and needs a new code.
ENROLMENT_CODE_SECONDS = 7 * 86_400

# Calls: the largest request in bytes, and the calls a second that one credential may keep up at one
# replica. A credential that has been idle may make CALL_BURST_SECONDS' worth at once.
CALL_BURST_SECONDS = 60
CALL_LIMITS = {
    "DeviceService": (1_024, 10),
    "DeviceService.Upload": (
        8 * MAX_VECTOR_LENGTH + 2**16,
        10,
    ),  # The longest vector, with its slack and its proof.
    "MarketerService": (4 * 2**20, 200),  # The largest audience, named by paths.
    "OperatorService": (16 * 2**20, 1_000),  # The most payees of one call.
    "HelperService": (2**20, 10_000),  # For each message of a stream.
}
MAX_RATE_LIMITED_CREDENTIALS = 20_000  # Remembered at once. The longest idle is forgotten first.
MAX_WAITING_UPLOAD_BYTES = 64 * 2**20  # Past this the coordinator asks phones to come back later.
MAX_ROUNDS_PER_DAY = 10_000  # At the helper, load rounds included. It bounds what the helper stores.

# Audiences
MAX_GROUPS = 16  # Each AND shrinks an audience; far fewer already leave nobody.
MAX_GROUP_CATEGORIES = 2_000  # A real retailer's widest campaign named 1,453. Also bounds exclusions.
MAX_AUDIENCE_CATEGORIES = 4_000  # All groups and exclusions together: every phone downloads them.
MAX_AUDIENCE_SIZE = 2_000_000_000  # Fits a 32-bit field.
MAX_SYNTHESIZED = 1_000_000  # People in one synthetic population, which is built in memory.

# Files
MAX_TABLE_BYTES = 256 * 2**20  # Some 14 million interests, twenty times the Ta-Feng store's.
MAX_DOCUMENT_BYTES = 32 * 2**20  # Taxonomies, audiences, one file of an export. Real ones are under 1 MiB.
MAX_TITLE_LINES = 50  # How far down a table's header is looked for.
MAX_EXPORT_FILES = 200_000  # Names looked at in one download, photos and messages included.
MAX_EXPORT_ENTRIES = 100_000  # Interests in one import; twenty times the pages Facebook lets one like.

# Item model
MAX_DIMENSIONS = 256  # The paper's widest embedding has 200.
MAX_WEIGHT = 50.0  # Log odds: far past certainty, and small enough that no float32 overflows.

# The phone
MAX_QUEUED_REPORTS = 6  # Twice what an honest coordinator has open. Past this the phone joins no round.

# Marketers
MAX_UNAPPROVED_CAMPAIGNS = (
    100  # Of one marketer. They count towards MAX_CAMPAIGNS, and a person must read each.
)
MAX_SPONSORS_PER_MARKETER = 2_000  # Twice its campaigns. Every new name is compared with all that are held.
MAX_SAVED_AUDIENCES = 200  # Of one marketer.
MAX_PHONE_COUNT_DAYS = 3_660  # In one answer.
