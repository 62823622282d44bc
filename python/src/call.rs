//! Futures that Python polls, from a thread or from an event loop.

use std::io::{Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::lock;

/// A result that becomes a Python object once there is an interpreter to make it with.
type Output = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>>>;

/// An operation in progress. It advances only while it is polled, so a caller who gives up
/// between two polls has taken nothing from a queue.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Call(Mutex<Option<Pin<Box<dyn Future<Output = Output> + Send>>>>);

impl Call {
    pub fn new<T>(work: impl Future<Output = PyResult<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + 'static,
    {
        Self(Mutex::new(Some(Box::pin(async move {
            let result = work.await;
            Box::new(move |py: Python<'_>| result?.into_py_any(py)) as Output
        }))))
    }
}

#[pymethods]
impl Call {
    /// Returns the result in a tuple, or `None` and rings `bell` when it is worth polling again.
    #[pyo3(signature = (bell=None, token=0))]
    fn poll(
        &self,
        py: Python<'_>,
        bell: Option<&Bell>,
        token: u64,
    ) -> PyResult<Option<(Py<PyAny>,)>> {
        let waker = match bell {
            Some(bell) => Waker::from(Arc::new(Ringer(Arc::downgrade(&bell.0), token))),
            None => Waker::noop().clone(),
        };
        let Some(mut work) = lock(&self.0).take() else {
            return Ok(None);
        };
        match work.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Ok(Some((output(py)?,))),
            Poll::Pending => {
                *lock(&self.0) = Some(work);
                Ok(None)
            }
        }
    }

    /// Drops the operation now, as a traceback may keep this object for long.
    fn cancel(&self) {
        lock(&self.0).take();
    }
}

/// A socket that is readable while some call should be polled again.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Bell(Arc<Rings>);

/// The socket holds one byte while there are tokens, and none otherwise, so it never blocks.
struct Rings {
    tokens: Mutex<Vec<u64>>,
    reader: UnixStream,
    writer: UnixStream,
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> PyResult<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        Ok(Self(Arc::new(Rings {
            tokens: Mutex::default(),
            reader,
            writer,
        })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// Silences the bell, and returns the tokens of the calls that rang it.
    fn take(&self) -> Vec<u64> {
        let mut tokens = lock(&self.0.tokens);
        let _ = (&self.0.reader).read(&mut [0]);
        std::mem::take(&mut tokens)
    }
}

/// The reference is weak, so that a waker which is left in a channel keeps no socket open.
struct Ringer(Weak<Rings>, u64);

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        if let Some(rings) = self.0.upgrade() {
            let mut tokens = lock(&rings.tokens);
            if tokens.is_empty() {
                let _ = (&rings.writer).write_all(&[0]);
            }
            tokens.push(self.1);
        }
    }
}
