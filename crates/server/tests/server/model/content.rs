//! Seeded random histories of blobs of each type, against a model of their bytes.
//!
//! Snapshots, versions and blocks share content by counted references. A count that is too low shows here as wrong
//! bytes after a collection, and one that is too high as rows or memory left at the end.

use std::collections::BTreeMap;
use std::time::Duration;

use lazulite_wire::text::{Base64, Percent, Text};

use super::world::{Backend, CONTENT_BYTES, World};
use crate::blob::put;
use crate::support::Rig;

const PAGE: usize = 512;
/// Too large to be kept as a row.
const LARGE_PAGES: usize = 300;

type Blocks = Vec<(u8, Vec<u8>)>;

#[derive(Clone, Default)]
struct Blob {
    bytes: Vec<u8>,
    blocks: Blocks,
}

struct Model<'a> {
    world: &'a World,
    /// The node that the present step goes to.
    rig: &'a Rig,
    random: fastrand::Rng,
    kind: &'static str,
    /// By path and query: `a`, `b`, and the snapshots and versions of `a`.
    blobs: BTreeMap<String, Blob>,
    staged: Blocks,
}

impl Model<'_> {
    fn pages(&mut self, most: usize) -> Vec<u8> {
        let is_large = self.random.u8(..8) == 0 && self.world.backend != Backend::Memory && self.kind != "PageBlob";
        vec![self.random.u8(1..); PAGE * if is_large { LARGE_PAGES } else { self.random.usize(1..=most) }]
    }

    fn current(&mut self) -> &mut Blob {
        self.blobs.get_mut("a").unwrap()
    }

    async fn create(&mut self) {
        let (bytes, body) = match self.kind {
            "BlockBlob" => (self.pages(2), true),
            "PageBlob" => (vec![0; 8 * PAGE], false),
            _ => (Vec::new(), false),
        };
        let call =
            put(self.rig, "a", if body { bytes.clone() } else { Vec::new() }).header("x-ms-blob-type", self.kind);
        call.header("x-ms-blob-content-length", bytes.len()).ok().await;
        self.blobs.insert("a".into(), Blob { bytes, ..Blob::default() });
        self.staged.clear();
    }

    async fn write_blocks(&mut self) {
        let (id, bytes) = (self.random.u8(..4), self.pages(2));
        self.rig
            .blob(&format!("PUT box/a?comp=block&blockid={}", Percent(&Base64([id]).to_text()).to_text()))
            .body(&*bytes)
            .ok()
            .await;
        self.staged.retain(|(other, _)| *other != id);
        self.staged.push((id, bytes));
        if self.random.bool() {
            let known: BTreeMap<_, _> =
                self.current().blocks.clone().into_iter().chain(self.staged.drain(..)).collect();
            let blocks: Blocks =
                (0..self.random.usize(..5)).filter_map(|_| self.random.choice(known.clone())).collect();
            let list: String =
                blocks.iter().map(|(id, _)| ("<Latest>", Base64([*id]), "</Latest>").to_text()).collect();
            self.rig.blob("PUT box/a?comp=blocklist").body(format!("<BlockList>{list}</BlockList>")).ok().await;
            *self.current() = Blob { bytes: blocks.iter().flat_map(|(_, bytes)| bytes.clone()).collect(), blocks };
        }
    }

    async fn write_pages(&mut self) {
        let (mut bytes, start) = (self.pages(4), PAGE * self.random.usize(..8));
        let (range, clears) = (start..start + bytes.len(), self.random.u8(..3) == 0);
        if range.end > self.current().bytes.len() || self.random.u8(..8) == 0 {
            self.rig.blob("PUT box/a?comp=properties").header("x-ms-blob-content-length", range.end).ok().await;
            self.current().bytes.resize(range.end, 0);
        }
        let call = self.rig.blob("PUT box/a?comp=page").header("x-ms-range", ("bytes=", start, "-", range.end - 1));
        if clears {
            call.header("x-ms-page-write", "clear").ok().await;
            bytes.fill(0);
        } else {
            call.header("x-ms-page-write", "update").body(&*bytes).ok().await;
        }
        self.current().bytes[range].copy_from_slice(&bytes);
    }

    async fn append(&mut self) {
        let bytes = self.pages(2);
        self.rig.blob("PUT box/a?comp=appendblock").body(&*bytes).ok().await;
        self.current().bytes.extend(bytes);
    }

    /// Keeps the blob as a snapshot, or as a version where the account has them.
    async fn keep(&mut self) {
        let version = self.rig.blob("HEAD box/a").ok().await.header("x-ms-version-id").to_owned();
        let past = if !version.is_empty() && self.random.bool() {
            self.rig.blob("PUT box/a?comp=metadata").ok().await;
            format!("a?versionid={version}")
        } else {
            format!("a?snapshot={}", self.rig.blob("PUT box/a?comp=snapshot").ok().await.header("x-ms-snapshot"))
        };
        let current = self.current().clone();
        self.blobs.insert(past, current);
    }

    async fn step(&mut self) {
        self.rig = self.world.node();
        let any = self.random.choice(self.blobs.keys()).unwrap().clone();
        match (self.random.u8(..12), self.kind) {
            (0, _) => self.create().await,
            (1 | 2, _) => self.keep().await,
            (3, _) => {
                let to = ["a", "b"][self.random.usize(..2)];
                let source = self.rig.url(lazulite_wire::Service::Blob, &format!("box/{any}"));
                self.rig.blob(&format!("PUT box/{to}")).header("x-ms-copy-source", source).ok().await;
                self.blobs.insert(to.into(), self.blobs[&any].clone());
                self.staged.retain(|_| to != "a");
            }
            (4, _) if any != "a" => {
                self.rig.blob(&format!("DELETE box/{any}")).ok().await;
                self.blobs.remove(&any);
            }
            (5, _) => self.check().await,
            (_, "BlockBlob") => self.write_blocks().await,
            (_, "PageBlob") => self.write_pages().await,
            _ => self.append().await,
        }
    }

    async fn check(&mut self) {
        self.rig.pass(Duration::ZERO).await;
        for (name, Blob { bytes, .. }) in &self.blobs {
            assert!(self.rig.blob(&format!("GET box/{name}")).ok().await.body == *bytes, "{name}");
            if !bytes.is_empty() {
                let start = self.random.usize(..bytes.len());
                let part = self
                    .rig
                    .blob(&format!("GET box/{name}"))
                    .header("range", ("bytes=", start, "-", start + 700))
                    .ok()
                    .await;
                assert!(part.body == bytes[start..bytes.len().min(start + 701)], "{name} from {start}");
            }
        }
    }
}

pub async fn run(world: World) {
    let mut random = fastrand::Rng::with_seed(world.seed);
    for kind in ["BlockBlob", "PageBlob", "AppendBlob"] {
        let (rig, blobs, staged) = (world.node(), BTreeMap::new(), Vec::new());
        let mut model = Model { world: &world, rig, random: random.fork(), kind, blobs, staged };
        model.create().await;
        for index in 0..50 {
            if index % 10 == 5 {
                world.step_clock_backward();
            }
            model.step().await;
        }
        model.check().await;

        // Previous versions outlive their blob.
        if world.has_versions || random.bool() {
            world.assert_nothing_is_left().await;
        } else {
            for name in ["a", "b"] {
                rig.blob(&format!("DELETE box/{name}")).header("x-ms-delete-snapshots", "include").send().await;
            }
            world.assert_empty().await;
        }
    }
    // In memory all content counts towards the limit, so this fits only if none is left.
    put(world.node(), "a", vec![0; CONTENT_BYTES - 100]).ok().await;
}
