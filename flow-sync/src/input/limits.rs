//! Limits on the number and size of the files. `Budget` limits the flows that they hold.

use ofproto::text::Budget;

use super::InputError;

pub(super) const MAX_FILES: usize = 100_000;
pub(super) const MAX_OVERLAY_BYTES: u64 = 64 << 20;
const MAX_BYTES: u64 = 1 << 30;
const MAX_LINES: u64 = 10_000_000;

/// What all the files of one command or reload have used so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub(super) bytes: u64,
    pub(super) lines: u64,
    pub(super) budget: Budget,
}

impl Usage {
    /// Counts the file `name` again, which took the usage from `before` to `after`.
    pub(super) fn add_again(
        &mut self,
        name: &str,
        [before, after]: [Self; 2],
    ) -> Result<(), InputError> {
        self.bytes += after.bytes - before.bytes;
        self.lines += after.lines - before.lines;
        let counted = self.budget.add_again(before.budget, after.budget);
        counted.map_err(|limit| InputError::too_large(name, limit))?;
        self.check(name, 0)
    }

    /// Fails if `more` bytes of the file `name` would pass a limit, or one has been passed.
    pub(super) fn check(&self, name: &str, more: u64) -> Result<(), InputError> {
        let limit = if self.bytes.saturating_add(more) > MAX_BYTES {
            format!("{} GiB", MAX_BYTES >> 30)
        } else if self.lines > MAX_LINES {
            format!("{MAX_LINES} lines")
        } else {
            return Ok(());
        };
        let reason = format!("the files pass the limit of {limit}");
        Err(InputError::too_large(name, reason))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_files_count_towards_each_limit() {
        let mut usage = Usage {
            bytes: MAX_BYTES - 1,
            lines: MAX_LINES,
            ..Usage::default()
        };
        let refusal = |usage: &Usage, more| usage.check("a", more).unwrap_err().to_string();
        assert!(usage.check("a", 1).is_ok());
        assert_eq!(refusal(&usage, 2), "a: the files pass the limit of 1 GiB");
        usage.lines += 1;
        assert_eq!(
            refusal(&usage, 0),
            "a: the files pass the limit of 10000000 lines"
        );
    }
}
