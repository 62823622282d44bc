//! What a daemon can be asked.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Status,
    Pause,
    Resume,
}

impl Request {
    pub(super) fn line(self) -> &'static str {
        match self {
            Self::Status => "status\n",
            Self::Pause => "pause\n",
            Self::Resume => "resume\n",
        }
    }

    pub fn from_line(line: &str) -> Option<Self> {
        let all = [Self::Status, Self::Pause, Self::Resume];
        all.into_iter().find(|request| request.line() == line)
    }
}
