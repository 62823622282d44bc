//! The handle on a bridge.

use std::path::PathBuf;
use std::time::Duration;

use flow_programmer::ofproto::{Flow, Port, PortNo};
use flow_programmer::{Builder, CookieRange, Error, Event, State, Tls};
use pyo3::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::action_list::ActionList;
use crate::call::Call;
use crate::convert::{self, invalid};
use crate::driver::{DriverThread, Link};
use crate::packet::PacketIn;
use crate::revisions::{Revision, Revisions};
use crate::subscription::{Queue, Subscription};

/// How soon a wait asks again, if the bridge could not be checked.
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// How often a wait checks a bridge that differs. A sync that mends it ends the wait at once.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A bridge, and the thread that keeps it as desired.
#[pyclass(frozen, module = "flow_sync._native")]
pub struct Programmer {
    bridge: flow_programmer::Programmer,
    driver: DriverThread,
    revisions: Revisions,
    started: CancellationToken,
    reads_ahead: bool,
}

#[derive(FromPyObject)]
enum InPort {
    Number(u32),
    Name(String),
}

impl Programmer {
    /// Submits a transaction through `submit`, and follows it.
    pub fn submit(
        &self,
        submit: impl FnOnce(&flow_programmer::Programmer) -> Result<flow_programmer::Revision, Error>,
    ) -> PyResult<Revision> {
        self.check_open()?;
        let revision = submit(&self.bridge).map_err(convert::error)?;
        Ok(self.revisions.follow(revision, self.link()))
    }

    /// Lets the switch take in the first flows while the caller is still making the rest.
    pub fn announce(&self, flows: &[Flow]) {
        if self.reads_ahead && self.check_open().is_ok() && !self.is_started() {
            self.bridge.send_ahead(flows.to_vec());
        }
    }

    fn link(&self) -> &Link {
        self.driver.link()
    }

    fn build(builder: Builder, reads_ahead: bool) -> PyResult<Self> {
        let (bridge, driver) = builder
            .read_ahead(reads_ahead)
            .build()
            .map_err(convert::error)?;
        Ok(Self {
            bridge,
            driver: DriverThread::spawn(driver)?,
            revisions: Revisions::default(),
            started: CancellationToken::new(),
            reads_ahead,
        })
    }
}

#[pymethods]
impl Programmer {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn new(
        py: Python<'_>,
        bridge: String,
        cookies: Option<&str>,
        exclusive: bool,
        allow_empty: bool,
        run_dir: Option<PathBuf>,
        state_dir: Option<PathBuf>,
        database: Option<&str>,
        keys: Option<[PathBuf; 3]>,
        controller_id: u16,
        read_ahead: bool,
    ) -> PyResult<Self> {
        let mut builder = flow_programmer::Programmer::builder(bridge)
            .exclusive(exclusive)
            .allow_empty(allow_empty)
            .controller_id(controller_id);
        if let Some(cookies) = cookies {
            let range = cookies.parse::<CookieRange>();
            builder = builder.owner(range.map_err(|it| invalid("cookie", it))?);
        }
        if let Some(dir) = run_dir {
            builder = builder.run_dir(dir);
        }
        if let Some(dir) = state_dir {
            builder = builder.state_dir(dir);
        }
        if let Some(remote) = database {
            builder = builder.database(remote.parse().map_err(|it| invalid("database", it))?);
        }
        py.detach(|| {
            if let Some([key, certificate, ca_cert]) = keys {
                let tls = Tls::from_files(key, certificate, ca_cert);
                builder = builder.tls(&tls.map_err(|it| invalid("TLS", it))?);
            }
            Self::build(builder, read_ahead)
        })
    }

    pub fn check_open(&self) -> PyResult<()> {
        self.link().check_open()
    }

    fn start(&self) -> PyResult<()> {
        self.check_open()?;
        self.bridge.start();
        self.started.cancel();
        Ok(())
    }

    fn is_started(&self) -> bool {
        self.started.is_cancelled()
    }

    fn installed(&self) -> PyResult<Call> {
        self.check_open()?;
        // Deleting the strays is then all there is to wait for, and only a transaction tells of that.
        if self.is_started() && self.revisions.is_unused() {
            self.submit(|bridge| bridge.transaction().submit())?;
        }
        let (decided, started) = (self.revisions.decided(), self.started.clone());
        let (bridge, link) = (self.bridge.clone(), self.link().clone());
        Ok(Call::new(self.link().while_open(async move {
            if decided.await? {
                return Ok(());
            }
            started.cancelled().await;
            in_place(&bridge, &link).await.map_err(convert::error)
        })))
    }

    fn status(&self) -> Call {
        let bridge = self.bridge.clone();
        Call::new(self.link().while_open(async move {
            let status = bridge.status().await.map_err(convert::error)?;
            Ok(convert::status(&status))
        }))
    }

    fn events(&self) -> PyResult<Subscription> {
        self.check_open()?;
        let queue = Queue::Events(self.bridge.events());
        Ok(Subscription::new(queue, self.link()))
    }

    fn packet_ins(&self) -> PyResult<Subscription> {
        self.check_open()?;
        let queue = Queue::Packets(self.bridge.packet_ins());
        Ok(Subscription::new(queue, self.link()))
    }

    fn packet_out(&self, packet: &[u8], actions: &str, in_port: Option<InPort>) -> PyResult<Call> {
        let actions = ActionList::parse(actions)?;
        let in_port = match in_port {
            Some(InPort::Number(number)) => PortNo::new(number).into(),
            Some(InPort::Name(name)) => Port::named(name),
            None => PortNo::CONTROLLER.into(),
        };
        let (bridge, packet) = (self.bridge.clone(), packet.to_vec());
        Ok(Call::new(self.link().while_open(async move {
            let sent = bridge.packet_out(in_port, actions.to_vec(), packet);
            sent.await.map_err(convert::request_error)
        })))
    }

    fn resume_packet(&self, packet: &PacketIn) -> Call {
        let (bridge, packet) = (self.bridge.clone(), packet.0.clone());
        Call::new(self.link().while_open(async move {
            let resumed = bridge.resume_packet(&packet).await;
            resumed.map_err(convert::request_error)
        }))
    }

    fn stop(&self) -> Call {
        let ended = self.driver.stop();
        Call::new(async move {
            ended.await;
            Ok(())
        })
    }

    fn join(&self, py: Python<'_>) {
        py.detach(|| self.driver.join());
    }
}

/// Waits until the switch is seen to have all that is desired. A transaction's outcome does not say
/// that: it may have left flows held, or the switch may have restarted since.
async fn in_place(bridge: &flow_programmer::Programmer, link: &Link) -> Result<(), Error> {
    let mut events = bridge.events();
    // While other threads keep submitting, no status need ever show that nothing is missing.
    let synced = async {
        loop {
            if let Event::Synced(report) = events.next().await.ok_or(Error::Stopped)?
                && report.held() == 0
            {
                return Ok(());
            }
        }
    };
    // A bridge that is right already has no sync to report.
    let checked = async {
        loop {
            let status = bridge.status().await?;
            if matches!(status.state(), State::Disconnected | State::Busy) {
                link.sleep(RETRY_INTERVAL).await;
            } else if status.missing() + status.held() > 0 {
                link.sleep(RECHECK_INTERVAL).await;
            } else {
                return Ok(());
            }
        }
    };
    tokio::select! {
        result = synced => result,
        result = checked => result,
    }
}
