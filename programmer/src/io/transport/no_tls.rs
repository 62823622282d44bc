//! What takes the place of TLS in a build without it.

use std::convert::Infallible;
use std::io;
use std::path::Path;

use super::{Stream, TlsError};

/// Keys for `ssl:` and `pssl:` remotes. Without the `tls` feature, there can be none.
#[derive(Clone, Debug)]
pub struct Tls(Infallible);

impl Tls {
    /// Would read the keys.
    ///
    /// # Errors
    ///
    /// Always, because the `tls` feature is off.
    pub fn from_files(
        _private_key: impl AsRef<Path>,
        _certificate: impl AsRef<Path>,
        _ca_cert: impl AsRef<Path>,
    ) -> Result<Self, TlsError> {
        let reason = "flow-programmer was built without its `tls` feature";
        Err(TlsError(reason.to_owned()))
    }

    pub(super) async fn connect(&self, _: Stream) -> io::Result<Stream> {
        match self.0 {}
    }

    pub(super) async fn accept(&self, _: Stream) -> io::Result<Stream> {
        match self.0 {}
    }
}
