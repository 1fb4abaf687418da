//! The handler that draws a blob of data as a PNG, and the sending side of its jobs.

mod fetch;
mod job;
mod submit;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use lazulite_chart::{Effort, Fonts, Options, Plan};
use lazulite_client::{Account, BlobName};
use lazulite_dataset::{Encoding, OptionSyntax, parse_encoding};
use serde::Deserialize;

use crate::{Bottleneck, Done, Failure, Handler, Job, Label, Names, Row};
use fetch::{Cache, Source};
pub use job::{ChartJob, Data, Output, hex_digest};
use lazulite_wire::text::without_bom;
pub use submit::{Packed, Submission, Submitter};

const PNG_TYPE: &str = "image/png";

pub struct Settings {
    /// Where charts go, unless their jobs name a blob.
    pub chart_container: String,
    /// Created at the start, for senders to upload to.
    pub data_container: String,
    pub cache_bytes: u64,
    pub fonts: Fonts,
}

impl Default for Settings {
    fn default() -> Self {
        let (chart_container, data_container) = ("charts".into(), Names::default().data_container);
        Self { chart_container, data_container, cache_bytes: 128 << 20, fonts: Fonts::default() }
    }
}

pub struct Charts {
    account: Account,
    settings: Settings,
    cache: Cache,
}

impl Charts {
    pub fn new(account: &Account, settings: Settings) -> lazulite_client::Result<Self> {
        // A bad name or a missing endpoint is the worker's fault. Found out later, it would poison every job.
        account.blob(&format!("{}/chart.png", settings.chart_container).parse()?)?;
        Ok(Self { account: account.clone(), cache: Cache::new(settings.cache_bytes), settings })
    }

    /// Writes the chart of job `id`, and returns its blob's name.
    ///
    /// Different jobs can have one default name, as when they share an id. The name then stays with the first, whose
    /// row may point to it, and the others add their digest to it.
    async fn write_chart(&self, request: &ChartJob, id: &str, png: Bytes) -> lazulite_client::Result<BlobName> {
        if let Some(name) = &request.output.blob {
            self.account.blob(name)?.write(png, PNG_TYPE).await?;
            return Ok(name.clone());
        }
        let digest = request.digest();
        let prefix = format!("{}/{}-{id}", self.settings.chart_container, job::stem(request.data.blob.blob()));
        let mut blob = self.account.blob(&format!("{prefix}.png").parse()?)?;
        let conflict = match blob.create(png.clone(), PNG_TYPE, Some(&digest)).await {
            Err(error) if error.is_conflict() => error,
            result => return result.map(|()| blob.name().clone()),
        };
        let existing = match blob.properties().await {
            Err(error) if error.is_not_found() => return Err(conflict),
            result => result?,
        };
        if existing.origin.is_some_and(|origin| origin != digest) {
            blob = self.account.blob(&format!("{prefix}-{digest}.png").parse()?)?;
        }
        blob.write_with_origin(png, PNG_TYPE, &digest).await?;
        Ok(blob.name().clone())
    }
}

#[async_trait]
impl Handler for Charts {
    async fn handle(&self, job: &Job<'_>) -> Result<Done, Failure> {
        let request = Arc::new(ChartJob::from_json(&job.body).map_err(Failure::Permanent)?);
        let Output { width, height, scale, theme, .. } = request.output;
        let mut options = Options {
            width,
            height,
            scale,
            theme,
            fonts: self.settings.fonts.clone(),
            effort: Effort::Fast,
            syntax: OptionSyntax::JobKeys,
        };
        options.check().map_err(Failure::permanent)?;
        let mut reading = request.read_options().map_err(Failure::Permanent)?;
        if let Some(output) = &request.output.blob {
            job.check_blob("output.blob", output)?;
        }

        let blob = self.account.blob(&request.data.blob)?;
        let properties = job.timed("download", blob.properties()).await?;
        let fingerprint = fingerprint(&request, &properties.etag);
        reading.declared_encoding = properties.content_type.as_deref().and_then(parse_charset);
        let source = Source { blob, properties, cache: &self.cache };
        let fetched = source.fetch(job, request.chart.as_ref(), &reading).await?;

        if job.bottleneck() == Bottleneck::Link {
            options.effort = Effort::Smallest;
        }
        let shared_request = Arc::clone(&request);
        let draw = move || {
            let request = shared_request;
            let mut table = fetched.decode(&reading)?;
            let chart = Plan::new(request.chart.as_ref(), &mut table, &options).and_then(|plan| plan.render(&options));
            let chart = chart.map_err(|error| to_failure(&request.data.blob.to_string(), error))?;
            let notes = [&request.notes, table.notes(), &chart.notes].concat();
            Ok::<_, Failure>((chart.png, notes))
        };
        let (png, notes) = job.compute("draw", draw).await?;

        let output_bytes = png.len().try_into().ok();
        let output = job.timed("upload", self.write_chart(&request, job.id, png.into())).await?;
        Ok(Done { output: Some(output.to_string()), output_bytes, notes, fingerprint: Some(fingerprint) })
    }

    fn list_containers(&self) -> Vec<String> {
        vec![self.settings.chart_container.clone(), self.settings.data_container.clone()]
    }

    async fn prepare(&self) {
        let Settings { chart_container, data_container, .. } = &self.settings;
        _ = tokio::join!(self.account.create_container(chart_container), self.account.create_container(data_container));
    }

    /// Reads leniently, so that the reason why a job is refused is found under its own id.
    fn label(&self, body: &[u8]) -> Label {
        #[derive(Deserialize)]
        struct Named {
            id: Option<String>,
        }
        let input = ChartJob::from_json(body).ok().map(|job| job.data.blob.to_string());
        Label { id: serde_json::from_slice(without_bom(body)).ok().and_then(|Named { id }| id), input }
    }

    /// A job is another if it asks for another chart, or its blob has new content.
    async fn is_repeat(&self, body: &[u8], finished: &Row) -> Result<bool, Failure> {
        let (Ok(request), Some(done)) = (ChartJob::from_json(body), &finished.fingerprint) else { return Ok(false) };
        match self.account.blob(&request.data.blob)?.properties().await {
            Ok(properties) => Ok(*done == fingerprint(&request, &properties.etag)),
            Err(error) if error.is_not_found() => Ok(done.starts_with(&request.digest())),
            Err(error) => Err(error.into()),
        }
    }
}

/// The encoding that a Content-Type names. An unknown one is left to detection, as browsers leave it.
fn parse_charset(content_type: &str) -> Option<&'static Encoding> {
    parse_encoding(content_type.parse::<mime::Mime>().ok()?.get_param(mime::CHARSET)?.as_str()).ok()
}

/// Words a chart's error in the terms of its job, whose data is the blob `name`.
fn to_failure(name: &str, error: lazulite_chart::Error) -> Failure {
    Failure::Permanent(match error {
        lazulite_chart::Error::Spec(cause) => format!("{name}: chart.{cause}"),
        lazulite_chart::Error::Column(error) => error.to_string(),
        error => format!("{name}: {error}"),
    })
}

fn fingerprint(request: &ChartJob, data_etag: &str) -> String {
    format!("{} {}", request.digest(), data_etag.trim_matches('"'))
}
