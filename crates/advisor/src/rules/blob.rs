//! Rules for blobs: `uncompressed-blob` and `repeated-download`.

use percent_encoding::percent_decode_str;

use super::Report;
use crate::Rule;
use crate::groups::{Groups, Offences};
use crate::limits::{CACHEABLE_BYTES, COMPRESSIBLE_BYTES};
use crate::request::Request;

const TEXT_ENDINGS: [&str; 13] =
    ["csv", "tsv", "json", "jsonl", "ndjson", "xml", "txt", "log", "html", "css", "js", "svg", "sql"];

#[derive(Default)]
pub(super) struct Rules {
    uncompressed: Offences,
    repeated: Offences,
    /// Whether a client has had these bytes of this version of a blob.
    downloaded: Groups<bool>,
}

impl Rules {
    pub fn observe(&mut self, request: &Request) {
        let record = request.record;
        let bytes = match record.operation {
            _ if !request.succeeded() => return,
            "GetBlob" => record.response_body_bytes,
            "PutBlob" | "PutBlock" | "AppendBlock" => record.request_body_bytes,
            _ => return,
        };
        let ending = request.path.rsplit_once('.').map_or("", |(_, ending)| ending);
        if bytes >= COMPRESSIBLE_BYTES
            && let Some(ending) = TEXT_ENDINGS.iter().find(|text| text.eq_ignore_ascii_case(ending))
        {
            self.uncompressed
                .add(request, (record.operation, ending), || format!("{} of *.{ending}", record.operation));
        }
        if record.operation == "GetBlob" && bytes >= CACHEABLE_BYTES && !continues_a_download(request) {
            let download = (request.path, &record.etag, bytes, request.client());
            if std::mem::replace(self.downloaded.part(request.resource, download, String::new), true) {
                self.repeated
                    .add(request, request.path, || percent_decode_str(request.path).decode_utf8_lossy().into());
            }
        }
    }

    pub fn has_evicted_downloads(&self) -> bool {
        self.downloaded.has_evicted
    }

    pub fn judge(&self, report: &mut Report) {
        for (container, evidence) in self.uncompressed.at_least(report.get_threshold(Rule::UncompressedBlob)) {
            let (requests, kib) = (container.tally.requests, COMPRESSIBLE_BYTES >> 10);
            let summary = format!("{requests} requests each moved {kib} KiB or more of a blob that is named as text.");
            report.add(Rule::UncompressedBlob, &container.label, &container.tally, summary, evidence).caveat =
                Some("A log does not show Content-Encoding, so the blobs may be compressed despite their names.");
        }
        for (container, evidence) in self.repeated.at_least(report.get_threshold(Rule::RepeatedDownload)) {
            let summary = format!("{} downloads fetched what the same client had already.", container.tally.requests);
            report.add(Rule::RepeatedDownload, &container.label, &container.tally, summary, evidence).caveat = Some(
                "A log does not show ranges, so equal parts of one blob look alike. Clients may share an address.",
            );
        }
    }
}

/// SDKs read a long blob in equal parts, and tie each later part to the version of the first.
fn continues_a_download(request: &Request) -> bool {
    let conditions = request.record.conditions.to_ascii_lowercase();
    request.record.http_status == Some(206)
        && (conditions.contains("if-match") || conditions.contains("if-unmodified-since"))
}
