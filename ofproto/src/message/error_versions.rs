//! The errors that have other numbers in OpenFlow 1.0, or from 1.4 on, than in 1.3.

use super::ErrorCode;
use crate::version::Dialect;
use crate::wire::ONF;

/// An error, and its type and code in another version.
type Row = (ErrorCode, u16, u16);

/// OpenFlow 1.4 made ONF's bundle errors a type of their own, in the same order.
const BUNDLE_FAILED: u16 = 17;
const FIRST_ONF_BUNDLE_CODE: u16 = 2300;
const BUNDLE_CODES: u16 = 16;

const RENUMBERED_AFTER_1_0: std::ops::RangeInclusive<u16> = 3..=5;

const FROM_1_4: &[Row] = &[
    (ErrorCode::OFPBRC_MULTIPART_REQUEST_TIMEOUT, 1, 14),
    (ErrorCode::OFPBRC_MULTIPART_REPLY_TIMEOUT, 1, 15),
    (ErrorCode::OFPBAC_BAD_SET_MASK, 2, 16),
    (ErrorCode::OFPBIC_DUP_INST, 3, 9),
    (ErrorCode::OFPFMFC_BAD_PRIORITY, 5, 9),
    (ErrorCode::OFPBPC_BAD_TYPE, 14, 0),
    (ErrorCode::OFPBPC_BAD_LEN, 14, 1),
    (ErrorCode::OFPBPC_BAD_VALUE, 14, 2),
    (ErrorCode::OFPBPC_TOO_MANY, 14, 3),
    (ErrorCode::OFPBPC_DUP_TYPE, 14, 4),
    (ErrorCode::OFPBPC_BAD_EXPERIMENTER, 14, 5),
    (ErrorCode::OFPBPC_BAD_EXP_TYPE, 14, 6),
    (ErrorCode::OFPBPC_BAD_EXP_VALUE, 14, 7),
    (ErrorCode::OFPBPC_EPERM, 14, 8),
    (ErrorCode::OFPACFC_INVALID, 15, 0),
    (ErrorCode::OFPACFC_UNSUPPORTED, 15, 1),
    (ErrorCode::OFPACFC_EPERM, 15, 2),
    (ErrorCode::OFPMOFC_MONITOR_EXISTS, 16, 1),
    (ErrorCode::OFPMOFC_UNKNOWN_MONITOR, 16, 3),
    (ErrorCode::OFPMOFC_BAD_FLAGS, 16, 5),
];

const IN_1_0: &[Row] = &[
    (ErrorCode::OFPBRC_BAD_TABLE_ID, 1, 512),
    (ErrorCode::OFPBRC_BAD_PORT, 1, 514),
    (ErrorCode::NXBRC_NXM_INVALID, 1, 256),
    (ErrorCode::NXBRC_NXM_BAD_TYPE, 1, 257),
    (ErrorCode::NXBRC_MUST_BE_ZERO, 1, 515),
    (ErrorCode::NXBRC_BAD_REASON, 1, 516),
    (ErrorCode::NXBRC_FM_BAD_EVENT, 1, 520),
    (ErrorCode::NXBRC_UNENCODABLE_ERROR, 1, 521),
    (ErrorCode::OFPBAC_MATCH_INCONSISTENT, 1, 522),
    (ErrorCode::OFPBAC_BAD_SET_TYPE, 1, 523),
    (ErrorCode::OFPBAC_BAD_SET_LEN, 1, 524),
    (ErrorCode::OFPBAC_BAD_SET_ARGUMENT, 1, 525),
    (ErrorCode::NXBAC_MUST_BE_ZERO, 2, 256),
    (ErrorCode::NXBAC_BAD_CONJUNCTION, 2, 526),
    (ErrorCode::NXBAC_CT_DATAPATH_SUPPORT, 1, 265),
    (ErrorCode::OFPBIC_UNSUP_INST, 2, 257),
    (ErrorCode::OFPBMC_BAD_WILDCARDS, 1, 262),
    (ErrorCode::OFPBMC_BAD_FIELD, 0, 263),
    (ErrorCode::OFPBMC_BAD_VALUE, 1, 258),
    (ErrorCode::OFPBMC_BAD_MASK, 1, 259),
    (ErrorCode::OFPBMC_BAD_PREREQ, 1, 260),
    (ErrorCode::OFPBMC_DUP_FIELD, 1, 261),
    (ErrorCode::NXBMC_CT_DATAPATH_SUPPORT, 1, 264),
    (ErrorCode::OFPFMFC_TABLE_FULL, 3, 0),
    (ErrorCode::OFPFMFC_OVERLAP, 3, 1),
    (ErrorCode::OFPFMFC_EPERM, 3, 2),
    (ErrorCode::OFPFMFC_BAD_COMMAND, 3, 4),
    (ErrorCode::OFPFMFC_BAD_FLAGS, 3, 258),
    (ErrorCode::NXFMFC_HARDWARE, 5, 256),
    (ErrorCode::NXFMFC_BAD_TABLE_ID, 5, 257),
    (ErrorCode::NXFMFC_INVALID_TLV_FIELD, 1, 536),
    (ErrorCode::OFPPMFC_BAD_PORT, 4, 0),
    (ErrorCode::OFPPMFC_BAD_HW_ADDR, 4, 1),
    (ErrorCode::OFPQOFC_BAD_PORT, 5, 0),
    (ErrorCode::OFPQOFC_BAD_QUEUE, 5, 1),
    (ErrorCode::OFPQOFC_EPERM, 5, 2),
    (ErrorCode::OFPRRFC_BAD_ROLE, 1, 513),
    (ErrorCode::OFPMOFC_MONITOR_EXISTS, 1, 517),
    (ErrorCode::OFPMOFC_UNKNOWN_MONITOR, 1, 519),
    (ErrorCode::OFPMOFC_BAD_FLAGS, 1, 518),
    (ErrorCode::NXTTMFC_BAD_COMMAND, 1, 527),
    (ErrorCode::NXTTMFC_BAD_OPT_LEN, 1, 528),
    (ErrorCode::NXTTMFC_BAD_FIELD_IDX, 1, 529),
    (ErrorCode::NXTTMFC_TABLE_FULL, 1, 530),
    (ErrorCode::NXTTMFC_ALREADY_MAPPED, 1, 531),
    (ErrorCode::NXTTMFC_DUP_ENTRY, 1, 532),
    (ErrorCode::NXTTMFC_INVALID_TLV_DEL, 1, 537),
    (ErrorCode::NXR_NOT_SUPPORTED, 1, 533),
    (ErrorCode::NXR_STALE, 1, 534),
    (ErrorCode::NXST_NOT_CONFIGURED, 1, 535),
];

fn rows(dialect: Dialect) -> impl Iterator<Item = Row> {
    let (rows, bundle_codes) = match dialect {
        Dialect::V1_0 => (IN_1_0, 0),
        Dialect::Stored | Dialect::V1_3 => (&[][..], 0),
        _ => (FROM_1_4, BUNDLE_CODES),
    };
    let of_bundles = (0..bundle_codes).map(|code| {
        (
            ErrorCode::extension(ONF, FIRST_ONF_BUNDLE_CODE + code),
            BUNDLE_FAILED,
            code,
        )
    });
    // This one stayed an extension for a version longer.
    let exists =
        move |row: &Row| dialect != Dialect::V1_4 || row.0 != ErrorCode::OFPBAC_BAD_SET_MASK;
    rows.iter().copied().filter(exists).chain(of_bundles)
}

impl ErrorCode {
    /// The constant for an error that came with these numbers in `dialect`.
    pub(super) fn listed(self, dialect: Dialect) -> Self {
        let row = rows(dialect).find(|&(_, kind, code)| self == Self::new(kind, code));
        let later = Some(Self::later(self.kind(), self.code())).filter(|it| match dialect {
            // These must not take the names that their numbers have in OpenFlow 1.3.
            Dialect::V1_0 => RENUMBERED_AFTER_1_0.contains(&it.kind()),
            _ => dialect >= Dialect::V1_4 && it.name().is_some(),
        });
        row.map(|row| row.0).or(later).unwrap_or(self)
    }

    pub(super) fn on_wire(self, dialect: Dialect) -> Self {
        let row = rows(dialect).find(|row| row.0 == self);
        row.map_or(self, |(_, kind, code)| Self::new(kind, code))
    }
}
