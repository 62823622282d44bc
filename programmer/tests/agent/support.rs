use std::sync::Arc;
use std::time::Duration;

use flow_programmer::{Builder, Contents, Error, Programmer, Report, Revision};
use ofproto::Ruleset;
use ovs_sandbox::Sandbox;

pub const BRIDGE: &str = "br0";
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Agent {
    pub ovs: Sandbox,
    pub bridge: Programmer,
    // Dropping it stops the driver.
    runtime: tokio::runtime::Runtime,
}

pub fn switch() -> Sandbox {
    let ovs = Sandbox::start().unwrap();
    ovs.add_bridge(BRIDGE).unwrap();
    ovs
}

pub fn rules(text: &str) -> Contents {
    text.parse::<Ruleset>().unwrap().into()
}

impl Agent {
    /// An agent that has not yet said that its state is complete.
    pub fn on(ovs: Sandbox, configure: impl FnOnce(Builder) -> Builder) -> Self {
        // No test may pass only because the audit came to its rescue.
        let builder = Programmer::builder(BRIDGE)
            .run_dir(ovs.dir())
            .audit_interval(100 * PATIENCE);
        let (bridge, driver) = configure(builder).build().unwrap();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(driver.run());
        Self {
            ovs,
            bridge,
            runtime,
        }
    }

    pub fn start() -> Self {
        Self::on(switch(), |builder| builder)
    }

    /// Stops the driver and hands back its switch.
    pub fn stop(self) -> Sandbox {
        self.ovs
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime
            .block_on(async { tokio::time::timeout(PATIENCE, future).await })
            .unwrap()
    }

    /// Replaces one scope, and says that the desired state is complete.
    pub fn submit(&self, scope: &str, contents: Contents) -> Result<Revision, Error> {
        let mut transaction = self.bridge.transaction();
        transaction.replace(scope, contents);
        transaction.submit().inspect(|_| self.bridge.start())
    }

    /// Replaces each scope with the text beside it, and waits for the result.
    pub fn set(&self, scopes: &[(&str, &str)]) -> Result<Arc<Report>, Error> {
        let mut transaction = self.bridge.transaction();
        for (scope, text) in scopes {
            transaction.replace(scope, rules(text));
        }
        let revision = transaction.submit()?;
        self.bridge.start();
        self.wait(revision.settled())
    }

    pub fn ofctl(&self, verb: &str, argument: &str) {
        self.ovs.ofctl([verb, BRIDGE, argument]).unwrap();
    }

    pub fn show(&self, verb: &str) -> String {
        self.ovs.ofctl([verb, BRIDGE]).unwrap()
    }

    /// Has the switch log each message that it receives from now on.
    pub fn log_messages(&self) {
        self.ovs.appctl(["vlog/set", "vconn:console:dbg"]).unwrap();
        (self.ovs.appctl(["vlog/disable-rate-limit", "vconn"])).unwrap();
    }

    pub fn count_in_log(&self, needle: &str) -> usize {
        let log = self.ovs.log(ovs_sandbox::Daemon::Switch).unwrap();
        log.matches(needle).count()
    }

    pub fn flows(&self) -> Vec<String> {
        self.ovs.dump_flows(BRIDGE).unwrap()
    }

    pub fn await_flows(&self, expected: &[&str]) {
        let result = ovs_sandbox::wait_until("the expected flows", || self.flows() == expected);
        assert!(
            result.is_ok(),
            "expected {expected:#?}, found {:#?}",
            self.flows()
        );
    }
}
