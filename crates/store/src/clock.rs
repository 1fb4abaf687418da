//! The store's time, which never decreases.
//!
//! Version ids, ETags, pins, leases and the order of messages are all derived from it. It follows a reference clock:
//! the system's, or the database's in a cluster. When the reference steps backward, the store's time continues from
//! its last value at 99% of the monotonic rate, until the reference catches up.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// While the store's time leads the reference, it loses one part in this many of the elapsed time.
const SLEW_DIVISOR: u32 = 100;
/// Smaller steps are neither logged nor relevant to garbage collection.
const MIN_STEP_MICROS: i64 = 2_000_000;
const UNSET: i64 = i64::MIN;

/// The system's wall clock and monotonic clock, which a test can move. Clones move together.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    advanced_micros: Arc<AtomicI64>,
    stepped_micros: Arc<AtomicI64>,
}

impl Clock {
    /// The wall clock's time.
    pub fn now(&self) -> SystemTime {
        self.apply_offsets(SystemTime::now())
    }

    /// Simulates elapsed time, by moving both clocks.
    pub fn advance(&self, duration: Duration) {
        self.advanced_micros.fetch_add(duration.as_micros() as i64, Relaxed);
    }

    /// Sets the wall clock alone, forward or backward.
    pub fn step_wall_clock(&self, seconds: i64) {
        self.stepped_micros.fetch_add(seconds * 1_000_000, Relaxed);
    }

    /// Applies the advances and steps to the reading of a real wall clock.
    pub(crate) fn apply_offsets(&self, time: SystemTime) -> SystemTime {
        let micros = self.advanced_micros.load(Relaxed) + self.stepped_micros.load(Relaxed);
        let distance = Duration::from_micros(micros.unsigned_abs());
        if micros < 0 { time - distance } else { time + distance }
    }
}

/// One store's time.
pub(crate) struct MonotonicClock {
    source: Clock,
    started: Instant,
    /// Added to the slewed uptime, this gives a lower bound of the store's time since 1970.
    base_micros: AtomicI64,
    /// The reference time minus the uptime, at the last observation. A step changes it.
    skew_micros: AtomicI64,
    /// The uptime at the last forward step.
    forward_step_micros: AtomicI64,
}

impl MonotonicClock {
    pub(crate) fn new(source: Clock) -> Arc<Self> {
        Arc::new(Self {
            source,
            started: Instant::now(),
            base_micros: AtomicI64::new(UNSET),
            skew_micros: AtomicI64::new(UNSET),
            forward_step_micros: AtomicI64::new(UNSET),
        })
    }

    pub(crate) fn source(&self) -> &Clock {
        &self.source
    }

    /// The time of a back end whose reference is the system's clock.
    pub(crate) fn now(&self) -> SystemTime {
        let wall_time = self.source.now();
        let uptime = self.uptime();
        self.detect_step(wall_time, uptime, uptime);
        self.advance_to(wall_time, uptime)
    }

    /// The monotonic time since this clock was created.
    pub(crate) fn uptime(&self) -> Duration {
        self.started.elapsed() + Duration::from_micros(self.source.advanced_micros.load(Relaxed) as u64)
    }

    /// Records that the store's time was at least `time` at `uptime`, and returns the store's time at that uptime.
    pub(crate) fn advance_to(&self, time: SystemTime, uptime: Duration) -> SystemTime {
        let base_micros = (to_nanos(time) - apply_slew(uptime).as_nanos() as i128).div_euclid(1000) as i64;
        self.base_micros.fetch_max(base_micros, Relaxed);
        self.lower_bound(uptime).map_or(time, |bound| bound.max(time))
    }

    /// The least time that the store had at `uptime`, or `None` before the first observation.
    pub(crate) fn lower_bound(&self, uptime: Duration) -> Option<SystemTime> {
        let base_micros = self.base_micros.load(Relaxed);
        let nanos = i128::from(base_micros) * 1000 + apply_slew(uptime).as_nanos() as i128;
        (base_micros != UNSET).then(|| UNIX_EPOCH + Duration::from_nanos_u128(nanos.max(0) as u128))
    }

    /// Continues from `stored_time`, which an earlier process had reached.
    pub(crate) fn resume_from(&self, stored_time: SystemTime) {
        if let Ok(lead) = stored_time.duration_since(self.source.now())
            && lead.as_micros() >= MIN_STEP_MICROS as u128
        {
            tracing::warn!("the clock is {} s behind the stored time, from which the store continues", lead.as_secs());
        }
        self.advance_to(stored_time, self.uptime());
    }

    /// Logs a step of the reference clock, which read `reference_time` between the two uptimes. Returns whether it has
    /// stepped.
    pub(crate) fn detect_step(&self, reference_time: SystemTime, earliest: Duration, latest: Duration) -> bool {
        let reference_micros = to_micros(reference_time) as i64;
        let min_skew = reference_micros - latest.as_micros() as i64;
        let max_skew = reference_micros - earliest.as_micros() as i64;
        let previous_skew = self.skew_micros.load(Relaxed);
        if previous_skew == UNSET {
            self.skew_micros.store(min_skew, Relaxed);
            return false;
        }
        // A slow response widens the interval, and so is no evidence of a step.
        let skew = previous_skew.clamp(min_skew, max_skew);
        let step_micros = skew - self.skew_micros.swap(skew, Relaxed);
        let step_seconds = (step_micros as f64 / 1e6).abs();
        if step_micros >= MIN_STEP_MICROS {
            self.forward_step_micros.store(latest.as_micros() as i64, Relaxed);
            tracing::warn!("the clock stepped forward by {step_seconds:.0} s");
        } else if step_micros <= -MIN_STEP_MICROS {
            tracing::warn!("the clock stepped backward by {step_seconds:.0} s; the store's time does not decrease");
        }
        step_micros.abs() >= MIN_STEP_MICROS
    }

    /// Whether the reference clock stepped forward in the last `window` of monotonic time.
    pub(crate) fn has_stepped_forward_within(&self, window: Duration) -> bool {
        let step_micros = self.forward_step_micros.load(Relaxed);
        step_micros != UNSET && self.uptime() < Duration::from_micros(step_micros as u64) + window
    }
}

/// The least by which the store's time advances in `elapsed`.
pub(crate) fn apply_slew(elapsed: Duration) -> Duration {
    elapsed - elapsed / SLEW_DIVISOR
}

fn to_nanos(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128
}

/// Microseconds since 1970, as times are stored.
pub(crate) fn to_micros(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

pub(crate) fn from_micros(micros: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_micros(micros)
}
