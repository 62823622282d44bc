//! The one thread on which the driver and a command's own work take turns.

use anyhow::Result;
use flow_programmer::Driver;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A reload that is still reading must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Runs the driver for as long as `work` takes.
pub async fn beside<T>(driver: Driver, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        Err(error) = driver.run() => Err(error.into()),
        result = work => result,
    }
}

pub fn drive<T>(driver: Driver, work: impl Future<Output = Result<T>>) -> Result<T> {
    block_on(beside(driver, work))
}

/// Runs `load` on a thread of its own, so that the switch can prepare its dump meanwhile, and then
/// `work`. What is wrong with the input comes before what is wrong with the switch.
pub fn drive_after<L: Send + 'static, T>(
    driver: Driver,
    load: impl FnOnce() -> Result<L> + Send + 'static,
    work: impl AsyncFnOnce(L) -> Result<T>,
) -> Result<T> {
    let (sender, mut loaded) = tokio::sync::oneshot::channel();
    let loader = std::thread::spawn(move || drop(sender.send(load())));
    let mut loading = true;
    let result = drive(driver, async {
        let input = (&mut loaded).await?;
        loading = false;
        work(input?).await
    });
    if loading && loader.join().is_ok() {
        loaded.try_recv()??;
    }
    result
}
