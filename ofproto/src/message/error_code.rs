//! Every error that OpenFlow and Open vSwitch define, by name. An error that OpenFlow 1.3 has
//! goes by its number there, whatever the version in which it came.

use std::fmt;

use super::{NICIRA, ONF};

/// The type and code of an error. The constants have the names that `ovs-ofctl` prints, and can
/// be used as patterns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorCode {
    kind: u16,
    code: u16,
    experimenter: u32,
}

impl ErrorCode {
    pub(super) const EXPERIMENTER: u16 = 0xffff;

    /// A standard error.
    pub const fn new(kind: u16, code: u16) -> Self {
        Self {
            kind,
            code,
            experimenter: 0,
        }
    }

    /// A standard error that only later versions have. In OpenFlow 1.3 its numbers mean nothing.
    pub(super) const fn later(kind: u16, code: u16) -> Self {
        Self {
            kind,
            code,
            experimenter: 1,
        }
    }

    /// An error that an experimenter defines.
    pub const fn extension(experimenter: u32, code: u16) -> Self {
        Self {
            kind: Self::EXPERIMENTER,
            code,
            experimenter,
        }
    }

    /// The error type: `0xffff` for an extension.
    pub fn kind(self) -> u16 {
        self.kind
    }

    /// The code within the type or the extension.
    pub fn code(self) -> u16 {
        self.code
    }

    /// Who defines the error, if it is an extension.
    pub fn experimenter(self) -> Option<u32> {
        (self.kind == Self::EXPERIMENTER).then_some(self.experimenter)
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name(), self.experimenter()) {
            (Some(name), _) => f.write_str(name),
            (None, Some(id)) => write!(f, "error {} of experimenter {id:#x}", self.code),
            (None, None) => write!(f, "error type {}, code {}", self.kind, self.code),
        }
    }
}

crate::lex::debug_as!(ErrorCode, "{}");

macro_rules! error_codes {
    ($($name:ident = $make:ident($scope:expr, $code:literal);)*) => {
        impl ErrorCode {
            $(
                #[doc = concat!("`", stringify!($make($scope, $code)), "`")]
                pub const $name: Self = Self::$make($scope, $code);
            )*

            /// The name, such as `OFPBMC_BAD_PREREQ`, if this is a known error.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$name => Some(stringify!($name)),)*
                    _ => None,
                }
            }
        }
    };
}

error_codes! {
    OFPHFC_INCOMPATIBLE = new(0, 0);
    OFPHFC_EPERM = new(0, 1);

    OFPBRC_BAD_VERSION = new(1, 0);
    OFPBRC_BAD_TYPE = new(1, 1);
    OFPBRC_BAD_STAT = new(1, 2);
    OFPBRC_BAD_VENDOR = new(1, 3);
    OFPBRC_BAD_SUBTYPE = new(1, 4);
    OFPBRC_EPERM = new(1, 5);
    OFPBRC_BAD_LEN = new(1, 6);
    OFPBRC_BUFFER_EMPTY = new(1, 7);
    OFPBRC_BUFFER_UNKNOWN = new(1, 8);
    OFPBRC_BAD_TABLE_ID = new(1, 9);
    OFPBRC_IS_SECONDARY = new(1, 10);
    OFPBRC_BAD_PORT = new(1, 11);
    OFPBRC_BAD_PACKET = new(1, 12);
    OFPBRC_MULTIPART_BUFFER_OVERFLOW = new(1, 13);

    OFPBAC_BAD_TYPE = new(2, 0);
    OFPBAC_BAD_LEN = new(2, 1);
    OFPBAC_BAD_VENDOR = new(2, 2);
    OFPBAC_BAD_VENDOR_TYPE = new(2, 3);
    OFPBAC_BAD_OUT_PORT = new(2, 4);
    OFPBAC_BAD_ARGUMENT = new(2, 5);
    OFPBAC_EPERM = new(2, 6);
    OFPBAC_TOO_MANY = new(2, 7);
    OFPBAC_BAD_QUEUE = new(2, 8);
    OFPBAC_BAD_OUT_GROUP = new(2, 9);
    OFPBAC_MATCH_INCONSISTENT = new(2, 10);
    OFPBAC_UNSUPPORTED_ORDER = new(2, 11);
    OFPBAC_BAD_TAG = new(2, 12);
    OFPBAC_BAD_SET_TYPE = new(2, 13);
    OFPBAC_BAD_SET_LEN = new(2, 14);
    OFPBAC_BAD_SET_ARGUMENT = new(2, 15);

    OFPBIC_UNKNOWN_INST = new(3, 0);
    OFPBIC_UNSUP_INST = new(3, 1);
    OFPBIC_BAD_TABLE_ID = new(3, 2);
    OFPBIC_UNSUP_METADATA = new(3, 3);
    OFPBIC_UNSUP_METADATA_MASK = new(3, 4);
    OFPBIC_BAD_EXPERIMENTER = new(3, 5);
    OFPBIC_BAD_EXP_TYPE = new(3, 6);
    OFPBIC_BAD_LEN = new(3, 7);
    OFPBIC_EPERM = new(3, 8);

    OFPBMC_BAD_TYPE = new(4, 0);
    OFPBMC_BAD_LEN = new(4, 1);
    OFPBMC_BAD_TAG = new(4, 2);
    OFPBMC_BAD_DL_ADDR_MASK = new(4, 3);
    OFPBMC_BAD_NW_ADDR_MASK = new(4, 4);
    OFPBMC_BAD_WILDCARDS = new(4, 5);
    OFPBMC_BAD_FIELD = new(4, 6);
    OFPBMC_BAD_VALUE = new(4, 7);
    OFPBMC_BAD_MASK = new(4, 8);
    OFPBMC_BAD_PREREQ = new(4, 9);
    OFPBMC_DUP_FIELD = new(4, 10);
    OFPBMC_EPERM = new(4, 11);

    OFPFMFC_UNKNOWN = new(5, 0);
    OFPFMFC_TABLE_FULL = new(5, 1);
    OFPFMFC_BAD_TABLE_ID = new(5, 2);
    OFPFMFC_OVERLAP = new(5, 3);
    OFPFMFC_EPERM = new(5, 4);
    OFPFMFC_BAD_TIMEOUT = new(5, 5);
    OFPFMFC_BAD_COMMAND = new(5, 6);
    OFPFMFC_BAD_FLAGS = new(5, 7);

    OFPGMFC_GROUP_EXISTS = new(6, 0);
    OFPGMFC_INVALID_GROUP = new(6, 1);
    OFPGMFC_WEIGHT_UNSUPPORTED = new(6, 2);
    OFPGMFC_OUT_OF_GROUPS = new(6, 3);
    OFPGMFC_OUT_OF_BUCKETS = new(6, 4);
    OFPGMFC_CHAINING_UNSUPPORTED = new(6, 5);
    OFPGMFC_WATCH_UNSUPPORTED = new(6, 6);
    OFPGMFC_LOOP = new(6, 7);
    OFPGMFC_UNKNOWN_GROUP = new(6, 8);
    OFPGMFC_CHAINED_GROUP = new(6, 9);
    OFPGMFC_BAD_TYPE = new(6, 10);
    OFPGMFC_BAD_COMMAND = new(6, 11);
    OFPGMFC_BAD_BUCKET = new(6, 12);
    OFPGMFC_BAD_WATCH = new(6, 13);
    OFPGMFC_EPERM = new(6, 14);

    OFPPMFC_BAD_PORT = new(7, 0);
    OFPPMFC_BAD_HW_ADDR = new(7, 1);
    OFPPMFC_BAD_CONFIG = new(7, 2);
    OFPPMFC_BAD_ADVERTISE = new(7, 3);
    OFPPMFC_EPERM = new(7, 4);

    OFPTMFC_BAD_TABLE = new(8, 0);
    OFPTMFC_BAD_CONFIG = new(8, 1);
    OFPTMFC_EPERM = new(8, 2);

    OFPQOFC_BAD_PORT = new(9, 0);
    OFPQOFC_BAD_QUEUE = new(9, 1);
    OFPQOFC_EPERM = new(9, 2);

    OFPSCFC_BAD_FLAGS = new(10, 0);
    OFPSCFC_BAD_LEN = new(10, 1);
    OFPSCFC_EPERM = new(10, 2);

    OFPRRFC_STALE = new(11, 0);
    OFPRRFC_UNSUP = new(11, 1);
    OFPRRFC_BAD_ROLE = new(11, 2);

    OFPMMFC_UNKNOWN = new(12, 0);
    OFPMMFC_METER_EXISTS = new(12, 1);
    OFPMMFC_INVALID_METER = new(12, 2);
    OFPMMFC_UNKNOWN_METER = new(12, 3);
    OFPMMFC_BAD_COMMAND = new(12, 4);
    OFPMMFC_BAD_FLAGS = new(12, 5);
    OFPMMFC_BAD_RATE = new(12, 6);
    OFPMMFC_BAD_BURST = new(12, 7);
    OFPMMFC_BAD_BAND = new(12, 8);
    OFPMMFC_BAD_BAND_VALUE = new(12, 9);
    OFPMMFC_OUT_OF_METERS = new(12, 10);
    OFPMMFC_OUT_OF_BANDS = new(12, 11);

    OFPTFFC_BAD_TABLE = new(13, 0);
    OFPTFFC_BAD_METADATA = new(13, 1);
    OFPBPC_BAD_TYPE = new(13, 2);
    OFPBPC_BAD_LEN = new(13, 3);
    OFPBPC_BAD_VALUE = new(13, 4);
    OFPTFFC_EPERM = new(13, 5);

    // These came after OpenFlow 1.3.
    OFPBRC_MULTIPART_BAD_SCHED = later(1, 16);
    OFPBRC_PIPELINE_FIELDS_ONLY = later(1, 17);
    OFPBRC_UNKNOWN = later(1, 18);
    OFPBAC_BAD_METER = later(2, 17);
    OFPFMFC_CANT_SYNC = later(5, 8);
    OFPFMFC_IS_SYNC = later(5, 10);
    OFPGMFC_UNKNOWN_BUCKET = later(6, 15);
    OFPGMFC_BUCKET_EXISTS = later(6, 16);
    OFPRRFC_ID_UNSUP = later(11, 3);
    OFPRRFC_ID_IN_USE = later(11, 4);
    OFPTFFC_BAD_CAPA = later(13, 6);
    OFPTFFC_BAD_MAX_ENT = later(13, 7);
    OFPTFFC_BAD_FEATURES = later(13, 8);
    OFPTFFC_BAD_COMMAND = later(13, 9);
    OFPTFFC_TOO_MANY = later(13, 10);
    OFPMOFC_UNKNOWN = later(16, 0);
    OFPMOFC_INVALID_MONITOR = later(16, 2);
    OFPMOFC_BAD_COMMAND = later(16, 4);
    OFPMOFC_BAD_TABLE_ID = later(16, 6);
    OFPMOFC_BAD_OUT = later(16, 7);
    OFPBFC_SCHED_NOT_SUPPORTED = later(17, 16);
    OFPBFC_SCHED_FUTURE = later(17, 17);
    OFPBFC_SCHED_PAST = later(17, 18);

    NXBRC_NXM_INVALID = extension(NICIRA, 2);
    NXBRC_NXM_BAD_TYPE = extension(NICIRA, 3);
    NXBRC_MUST_BE_ZERO = extension(NICIRA, 4);
    NXBRC_BAD_REASON = extension(NICIRA, 5);
    OFPMOFC_MONITOR_EXISTS = extension(NICIRA, 6);
    OFPMOFC_BAD_FLAGS = extension(NICIRA, 7);
    OFPMOFC_UNKNOWN_MONITOR = extension(NICIRA, 8);
    NXBRC_FM_BAD_EVENT = extension(NICIRA, 9);
    NXBRC_UNENCODABLE_ERROR = extension(NICIRA, 10);
    NXBAC_MUST_BE_ZERO = extension(NICIRA, 11);
    NXFMFC_HARDWARE = extension(NICIRA, 12);
    NXFMFC_BAD_TABLE_ID = extension(NICIRA, 13);
    NXBAC_BAD_CONJUNCTION = extension(NICIRA, 15);
    NXTTMFC_BAD_COMMAND = extension(NICIRA, 16);
    NXTTMFC_BAD_OPT_LEN = extension(NICIRA, 17);
    NXTTMFC_BAD_FIELD_IDX = extension(NICIRA, 18);
    NXTTMFC_TABLE_FULL = extension(NICIRA, 19);
    NXTTMFC_ALREADY_MAPPED = extension(NICIRA, 20);
    NXTTMFC_DUP_ENTRY = extension(NICIRA, 21);
    NXR_NOT_SUPPORTED = extension(NICIRA, 34);
    NXR_STALE = extension(NICIRA, 35);
    NXST_NOT_CONFIGURED = extension(NICIRA, 36);
    NXFMFC_INVALID_TLV_FIELD = extension(NICIRA, 37);
    NXTTMFC_INVALID_TLV_DEL = extension(NICIRA, 38);
    NXBAC_BAD_HEADER_TYPE = extension(NICIRA, 39);
    NXBAC_UNKNOWN_ED_PROP = extension(NICIRA, 40);
    NXBAC_BAD_ED_PROP = extension(NICIRA, 41);
    NXBAC_CT_DATAPATH_SUPPORT = extension(NICIRA, 42);
    NXBMC_CT_DATAPATH_SUPPORT = extension(NICIRA, 43);
    NXTFFC_DUP_TABLE = extension(NICIRA, 44);

    OFPBFC_UNKNOWN = extension(ONF, 2300);
    OFPBFC_EPERM = extension(ONF, 2301);
    OFPBFC_BAD_ID = extension(ONF, 2302);
    OFPBFC_BUNDLE_EXIST = extension(ONF, 2303);
    OFPBFC_BUNDLE_CLOSED = extension(ONF, 2304);
    OFPBFC_OUT_OF_BUNDLES = extension(ONF, 2305);
    OFPBFC_BAD_TYPE = extension(ONF, 2306);
    OFPBFC_BAD_FLAGS = extension(ONF, 2307);
    OFPBFC_MSG_BAD_LEN = extension(ONF, 2308);
    OFPBFC_MSG_BAD_XID = extension(ONF, 2309);
    OFPBFC_MSG_UNSUP = extension(ONF, 2310);
    OFPBFC_MSG_CONFLICT = extension(ONF, 2311);
    OFPBFC_MSG_TOO_MANY = extension(ONF, 2312);
    OFPBFC_MSG_FAILED = extension(ONF, 2313);
    OFPBFC_TIMEOUT = extension(ONF, 2314);
    OFPBFC_BUNDLE_IN_PROGRESS = extension(ONF, 2315);
    OFPFMFC_BAD_PRIORITY = extension(ONF, 2360);
    OFPACFC_INVALID = extension(ONF, 2370);
    OFPACFC_UNSUPPORTED = extension(ONF, 2371);
    OFPACFC_EPERM = extension(ONF, 2372);
    OFPBIC_DUP_INST = extension(ONF, 2600);
    OFPBRC_MULTIPART_REQUEST_TIMEOUT = extension(ONF, 2640);
    OFPBRC_MULTIPART_REPLY_TIMEOUT = extension(ONF, 2641);
    OFPBAC_BAD_SET_MASK = extension(ONF, 4250);
    OFPBPC_TOO_MANY = extension(ONF, 4443);
    OFPBPC_DUP_TYPE = extension(ONF, 4444);
    OFPBPC_BAD_EXPERIMENTER = extension(ONF, 4445);
    OFPBPC_BAD_EXP_TYPE = extension(ONF, 4446);
    OFPBPC_BAD_EXP_VALUE = extension(ONF, 4447);
    OFPBPC_EPERM = extension(ONF, 4448);
}
