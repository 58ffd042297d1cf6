//! The CPU time and memory that a stack's containers use, from the engine's samples.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use wafp_formats::Usage;

use super::{Stack, engine};

pub struct UsageSampler<'a> {
    stack: &'a Stack<'a>,
    /// Each container's CPU time at its last sample.
    nanoseconds: HashMap<String, u64>,
    pub usage: Usage,
}

impl<'a> UsageSampler<'a> {
    /// What the containers have spent so far is not counted.
    pub async fn start(stack: &'a Stack<'a>) -> Self {
        let mut gauge = Self { stack, nanoseconds: HashMap::new(), usage: Usage::default() };
        gauge.sample().await;
        Self { usage: Usage::default(), ..gauge }
    }

    pub async fn keep_sampling(&mut self) {
        loop {
            tokio::join!(self.sample(), tokio::time::sleep(Duration::from_secs(1)));
        }
    }

    /// A container may go at any moment, so one that gives no sample is passed over.
    pub async fn sample(&mut self) {
        let containers = engine::list("containers", &self.stack.label()).await.unwrap_or_default();
        let running = containers.iter().filter(|container| container["State"] == "running");
        let ask = async |id: String| {
            let stats = engine::get(&format!("containers/{id}/stats?stream=0&one-shot=1")).await;
            (id, stats.unwrap_or_default())
        };
        let mut memory = 0;
        let ids: Vec<String> = running.map(|container| engine::id_of(container).into()).collect();
        for (id, stats) in join_all(ids.into_iter().map(ask)).await {
            let number = |pointer| stats.pointer(pointer).and_then(serde_json::Value::as_u64);
            let Some(now @ 1..) = number("/cpu_stats/cpu_usage/total_usage") else { continue };
            let before = self.nanoseconds.insert(id, now).unwrap_or(0);
            // A container that was restarted counts from zero again.
            self.usage.cpu_seconds += now.checked_sub(before).unwrap_or(now) as f64 / 1e9;
            // As in `docker stats`, the cache that the kernel can drop is left out.
            let cache = number("/memory_stats/stats/total_inactive_file")
                .or(number("/memory_stats/stats/inactive_file"));
            memory += number("/memory_stats/usage").unwrap_or(0).saturating_sub(cache.unwrap_or(0));
        }
        self.usage.peak_memory = self.usage.peak_memory.max(memory);
    }
}
