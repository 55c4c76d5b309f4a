"""Every limit that Horoball enforces, each with its reason. All sit well above real use."""

# Schema
MAX_CATEGORIES = 50_000
"""The most categories in a taxonomy: nine times Google's product taxonomy. Its model still fits one message."""
MAX_DEPTH = 16
"""The most levels in a taxonomy. Published taxonomies have at most seven."""
MAX_ATTRIBUTES = 64
MAX_ATTRIBUTE_VALUES = 256
"""The most values of one attribute. A column with more is an identifier, not an attribute."""
MAX_NAME_CHARACTERS = 500
"""The longest id, name or path that a caller may supply."""
MAX_SCHEMA_BYTES = 16 * 2**20
"""The largest schema that a phone takes: over 300 bytes for each of the most categories."""
MAX_CANDIDATES = 10
"""The most suggestions in one error message."""

# Lists
DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 1_000
"""The most items in one page of a list. A request for more gets this many."""

# The private sum
MAX_VECTOR_LENGTH = 2**22
"""The most values in a task's vector, which keeps a report within one message."""
MAX_BOUND = 2**20
"""The greatest bound on a report's norm. Its square is exact in float64, and within reach of a proof's slack."""
MAX_NOISE_SCALE = 2**40
"""The greatest scale of a server's noise. With the greatest cohort and bound, a sum still stays far from 2^63."""
MAX_COHORT = 10_000_000
"""The most reports in one round. The helper expands every seed at a release, which can then take many minutes."""
MAX_CHARGES_PER_PERIOD = 1_000
"""The most reports that a phone charges to one share of its budget in a period. Each uses up a part of delta."""
MAX_OPEN_ROUNDS = 8
"""The most open rounds that a phone looks at in one sync. An honest coordinator has at most three."""
MAX_ABANDONED_ROUNDS = 4
"""The most abandoned rounds that a phone takes its events back from in one sync. An honest coordinator names one."""
MAX_VERIFY_BATCH = 256
"""The most reports that the helper verifies in one call. For the longest vectors, they fill two thirds of a reply."""
MAX_ROUND_SECONDS = 30 * 86_400
"""The longest that a round may be open. A replaced HPKE key is kept for as long, since a report can wait that long."""
CLOCK_SKEW_SECONDS = 300
"""How far a phone's clock may be behind a round's opening."""
SERVER_CLOCK_SKEW_SECONDS = 30
"""How far the two servers' clocks may differ."""

# Messages
MAX_MESSAGE_BYTES = 64 * 2**20
"""The largest gRPC message. It holds the longest vector, or the largest catalog, with room to spare."""
MAX_ARRAYS = 64
"""The most arrays in one model or one set of public inputs."""

# Campaigns
MAX_CAMPAIGNS = 2_000
"""The most campaigns that are unsettled at one time. Every phone downloads and reports on all of them."""
MAX_CAMPAIGNS_PER_MARKETER = 1_000
"""The most unsettled campaigns of one marketer, so that nobody can fill the catalog alone."""
MAX_CATALOG_BYTES = 2**20
"""The largest catalog, which a phone on mobile data can bear. A usual campaign takes 200 to 500 bytes."""
MAX_CATALOG_BYTES_PER_MARKETER = 2**18
"""One marketer's quarter of the catalog. It holds the largest audience, with ids of 60 characters."""
MAX_NOTICES = 4_000
"""The most notices in a catalog. They take up to 100 kB beside its listings, and takedowns come first."""
MAX_CATALOG_DOWNLOAD_BYTES = MAX_CATALOG_BYTES + 32 * MAX_NOTICES
"""The largest catalog that a phone takes: the most listings, and the most notices at their longest."""
MAX_CAMPAIGN_DAYS = 731
MAX_CAP_VIEWS = 100
MAX_MONEY_MINOR = 10**13
"""The greatest amount of money, in minor units. One is exact in float64, and a total of many fits 64 bits."""
MAX_TITLE_CHARACTERS = 120
"""The longest title, sponsor, coupon code, payee, key holder or request id."""
MAX_BODY_CHARACTERS = 1_000
MAX_LINK_CHARACTERS = 2_000
MAX_TRANSLATIONS = 30
"""The most translations of one creative: more than the European Union has languages. They take of the catalog."""

# Pictures
MAX_UPLOAD_BYTES = 20 * 2**20
"""The largest file that a picture is made from. A phone's camera saves 2 to 15 MB."""
MAX_JPEG_PIXELS = 64_000_000
"""The most pixels in an uploaded JPEG, which is decoded at a fraction of its size."""
MAX_UPLOAD_PIXELS = 25_000_000
"""The most pixels in an uploaded PNG or WebP, which is decoded whole, at four bytes a pixel."""
MAX_PICTURE_SIDE = 800
"""The longer side of a picture on phones, in pixels: twice the width of an offer's card."""
MAX_PICTURE_BYTES = 48 * 2**10
"""The largest picture that a phone takes."""
MAX_PICTURES = 256
"""The most pictures in a catalog. Every phone downloads them all, which is at most 12 MiB."""
MAX_PICTURES_PER_CALL = 16
"""The most pictures that a phone asks for at once. Their digests fit a phone's request, even in JSON."""
MAX_PICTURES_PER_MARKETER = 64
"""One marketer's quarter of the pictures."""
MAX_UNUSED_PICTURES = 500
"""The most pictures of one marketer that no draft or unsettled campaign has. An upload past this drops the oldest."""
UNUSED_PICTURE_DAYS = 90
"""How long a picture is kept after its upload, and after the last campaign that showed it, unless a draft has it."""
MAX_ALT_CHARACTERS = 250

# Experiments
MAX_VARIANTS = 4
"""The most variants in an experiment. Each one thins every arm, and adds comparisons that widen every interval."""
MAX_GOALS = 3
"""The most goals in an experiment. They share one reserve of a phone's budget, and each has a place in the vector."""
MAX_WINDOW_DAYS = 90
MAX_EVENT_CHARACTERS = 40
MAX_PURCHASE_CATEGORIES = 100
"""The most categories that share one amount in a purchase."""

# Devices
MAX_CODES_PER_CALL = 100_000
MAX_SILENT_DAYS = 366
"""The longest that a phone may be silent. After that the coordinator forgets it, and it needs a new code."""
ENROLMENT_CODE_SECONDS = 7 * 86_400

# Calls
CALL_BURST_SECONDS = 60
"""How many seconds' worth of calls, or of CPU, a caller that has been idle may use at once."""
CALL_LIMITS = {
    "DeviceService": (1_024, 10),
    # The longest vector, with its slack and its proof.
    "DeviceService.Upload": (8 * MAX_VECTOR_LENGTH + 2**16, 10),
    "MarketerService": (4 * 2**20, 200),  # The largest audience, named by paths.
    "MarketerService.CreatePicture": (MAX_UPLOAD_BYTES * 4 // 3 + 2**10, 1),  # The largest file, in base64.
    "OperatorService": (16 * 2**20, 1_000),  # The most payees of one call.
    "HelperService": (2**20, 10_000),  # For each message of a stream.
}
"""For each service or method: the largest request in bytes, and one caller's calls a second at one replica.

A caller is a credential, except that all of a marketer's keys are one caller.
"""
MARKETER_CPU_SHARE = 0.25
"""The part of a core that one marketer's calls may keep busy. A burst of it is over a thousand usual Matches."""
MAX_HELD_BYTES_PER_CALLER = 32 * 2**20
"""The memory that one caller's unanswered calls may hold, before more are refused. It is about 500 small calls."""
DRAIN_SECONDS = 20
"""How long a server that is stopping waits for the calls under way to finish."""
MAX_HTTP_CONNECTIONS = 10_000
"""The most connections that an HTTP server keeps. Each has at most one call under way."""
MAX_RATE_LIMITED_CREDENTIALS = 20_000
"""The most callers whose allowances a server remembers. The one that has been idle longest is forgotten first."""
MAX_WAITING_UPLOAD_BYTES = 64 * 2**20
"""The most bytes of uploads that may wait at the coordinator, before it asks phones to come back later."""
MAX_ROUNDS_PER_DAY = 10_000
"""The most rounds that the helper opens in a day, load rounds included. This bounds what it stores."""

# Audiences
MAX_GROUPS = 16
"""The most groups that an audience joins by AND. Each shrinks the audience, and far fewer already leave nobody."""
MAX_GROUP_CATEGORIES = 2_000
"""The most categories in a group, or in an audience's exclusions. A real retailer's widest campaign named 1,453."""
MAX_AUDIENCE_CATEGORIES = 4_000
"""The most categories in all of an audience's conditions, which every phone downloads."""
MAX_PURCHASE_DAYS = 400
"""The most days for which a phone keeps a purchase, and so the longest window: a year, with a month to spare."""
MAX_AUDIENCE_SIZE = 2_000_000_000
"""The greatest size of audience that a marketer may ask for. It fits a 32-bit field."""
MAX_SYNTHESIZED = 1_000_000
"""The most people in one synthetic population, which is built in memory."""

# Files
MAX_TABLE_BYTES = 256 * 2**20
"""The largest table that is read: some 14 million interests, or twenty times the Ta-Feng store's."""
MAX_DOCUMENT_BYTES = 32 * 2**20
"""The largest taxonomy, audience or single file of an export that is read. Real ones are under 1 MiB."""
MAX_TITLE_LINES = 50
"""How many lines into a table its header is looked for."""
MAX_EXPORT_FILES = 200_000
"""The most file names that an import looks at in a person's data export, photos and messages included."""
MAX_EXPORT_ENTRIES = 100_000
"""The most interests in one import: twenty times the pages that Facebook lets one person like."""

# Item model
MAX_DIMENSIONS = 256
"""The most dimensions of the item model's points. The paper's widest embedding has 200."""
MAX_WEIGHT = 50.0
"""The greatest weight in the item model, in log odds. It is far past certainty, and overflows no float32."""

# The phone
MAX_RECEIPT_LINES = 1_000
MAX_STORED_LINES = 20_000
"""The most lines of purchases that a phone keeps: fifty a day. A round's pad allows for reading this many."""
MAX_BOUGHT_CATEGORIES = 5_000
"""The most different categories, known or not, in the purchases that a phone keeps. The pad allows for them too."""
MAX_QUEUED_REPORTS = 6
"""The most unsent reports on a phone, which then joins no round. An honest coordinator has half as many open."""

# Marketers
MAX_UNAPPROVED_CAMPAIGNS = 100
"""The most unapproved campaigns of one marketer. They count towards MAX_CAMPAIGNS, and a person must read each."""
MAX_SPONSORS_PER_MARKETER = 2_000
"""The most sponsor names of one marketer: twice its campaigns. Each new name is compared with all that are held."""
MAX_SAVED_AUDIENCES = 200
"""The most saved audiences of one marketer."""
MAX_PHONE_COUNT_DAYS = 3_660
"""The most days of phone counts in one answer."""
