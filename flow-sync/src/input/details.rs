//! What `lint` needs of a flow file, and its `Contents` do not show.

use ofproto::{Group, Ruleset};

#[derive(Debug, Default)]
pub struct Details {
    pub groups: Vec<Group>,
    pub meter_ids: Vec<u32>,
    /// The number and the length of each mapped `tun_metadata` field.
    pub tlv_lengths: Vec<(u16, u8)>,
    pub directives: Vec<Directive>,
    /// How many of the last directives have yet to meet a line that is not a comment.
    waiting: usize,
}

/// A comment that starts with `lint:`.
#[derive(Debug)]
pub struct Directive {
    pub line: u32,
    /// Its own line or, if it stands alone, the next one that is not a comment.
    pub subject: u32,
    /// What follows the colon.
    pub text: String,
}

impl Details {
    pub(super) fn note_line(&mut self, number: u32, line: &str) {
        let mut parts = line.split('#');
        let content = parts.next().unwrap_or_default();
        let is_comment = content.trim().is_empty() && content.len() < line.len();
        // A flow that has been commented out takes its directive with it.
        let comments = parts.filter(|it| !it.is_empty());
        let comments = comments.take(if is_comment { 1 } else { usize::MAX });
        for text in comments.filter_map(|it| it.trim_start().strip_prefix("lint:")) {
            self.waiting += 1;
            self.directives.push(Directive {
                line: number,
                subject: number,
                text: text.trim().to_owned(),
            });
        }
        if !is_comment {
            let waiting = std::mem::take(&mut self.waiting);
            for directive in self.directives.iter_mut().rev().take(waiting) {
                directive.subject = number;
            }
        }
    }

    pub(super) fn note_rules(&mut self, rules: &Ruleset) {
        self.groups = rules.groups().to_vec();
        self.meter_ids = rules.meters().iter().map(|it| it.id()).collect();
        let mappings = rules.tlv_mappings().iter();
        self.tlv_lengths = mappings.map(|it| (it.index(), it.length())).collect();
    }
}
