//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use indicatif::{ProgressBar, ProgressStyle};
use nvconform_campaign::Progress;
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    logged: Arc<Mutex<Instant>>,
}

impl Bar {
    pub fn new() -> Bar {
        let style = ProgressStyle::with_template("{elapsed:>4} {bar:30} {human_pos}/{human_len} cases  {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(0).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(250));
        }
        Bar { bar, logged: Arc::new(Mutex::new(Instant::now())) }
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    fn log(&self) {
        let (bar, mut logged) = (&self.bar, self.logged.lock().expect("no holder panics"));
        if bar.is_hidden() && logged.elapsed() > LOG_INTERVAL {
            eprintln!(
                "{:>4} s  {}/{} cases  {}",
                bar.elapsed().as_secs(),
                bar.position(),
                bar.length().unwrap_or(0),
                bar.message()
            );
            *logged = Instant::now();
        }
    }
}

impl Progress for Bar {
    fn phase(&self, name: &str) {
        self.bar.set_message(crate::summary::printable(name));
        self.log();
    }

    fn expect(&self, cases: usize) {
        self.bar.inc_length(cases as u64);
    }

    fn advance(&self, cases: usize) {
        self.bar.inc(cases as u64);
        self.log();
    }
}
