//! Bytes and text, with no socket in what is timed.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use anyhow::{Result, ensure};
use bytes::BytesMut;
use criterion::{BatchSize, Bencher, Criterion, Throughput};
use flow_sync_benches::interfaces::{self, READ_SIZE, TABLE};
use flow_sync_benches::unicast::{self, Unicast};
use ofproto::parse_flows;
use ovsdb_proto::Session;
use ovsdb_proto::frame::Framer;

use crate::{size, workload_text};

pub fn openflow(criterion: &mut Criterion) -> Result<()> {
    let unicasts: Vec<_> = (0..size()).map(Unicast::new).collect();
    let flows: Vec<_> = unicasts
        .iter()
        .map(Unicast::build)
        .collect::<Result<_, _>>()?;
    let mut flow_mods = BytesMut::new();
    flows
        .iter()
        .try_for_each(|flow| unicast::encode(flow, &mut flow_mods))?;

    let mut group = criterion.benchmark_group("openflow");
    group.throughput(Throughput::Elements(size().into()));
    group.bench_function("build and encode", |bencher| {
        encode(bencher, &unicasts, &flow_mods, |one, out| {
            unicast::encode(&one.build()?, out)
        });
    });
    group.bench_function("encode a stored flow", |bencher| {
        encode(bencher, &flows, &flow_mods, unicast::encode);
    });
    let tally = unicasts.iter().map(Unicast::tally).sum();
    group.bench_function("decode and walk", |bencher| {
        walk(bencher, &flow_mods, tally)
    });

    let flows = parse_flows(&workload_text()?)?;
    flow_mods.clear();
    flows
        .iter()
        .try_for_each(|flow| unicast::encode(flow, &mut flow_mods))?;
    let (dump, tally) = (unicast::dump(&flows)?, unicast::walk(flow_mods)?);
    group.throughput(Throughput::Elements(flows.len() as u64));
    group.bench_function("walk the workload's dump", |bencher| {
        walk(bencher, &dump, tally)
    });
    Ok(())
}

fn encode<T>(
    bencher: &mut Bencher,
    items: &[T],
    expected: &[u8],
    encode: impl Fn(&T, &mut BytesMut) -> Result<()>,
) {
    let mut out = BytesMut::new();
    bencher.iter(|| {
        out.clear();
        for item in black_box(items) {
            encode(item, &mut out).unwrap();
        }
    });
    assert!(out == expected);
}

fn walk(bencher: &mut Bencher, stream: &BytesMut, tally: u64) {
    let walk = |stream| assert_eq!(unicast::walk(stream).unwrap(), tally);
    bencher.iter_batched(|| stream.clone(), walk, BatchSize::PerIteration);
}

pub fn parser(criterion: &mut Criterion) -> Result<()> {
    let text = workload_text()?;
    let lines = text.lines().count();
    let mut group = criterion.benchmark_group("parser");
    group.throughput(Throughput::Elements(lines as u64));
    group.bench_function("the workload", |bencher| {
        bencher.iter(|| assert_eq!(parse_flows(black_box(&text)).unwrap().len(), lines));
    });
    Ok(())
}

pub fn ovsdb(criterion: &mut Criterion) -> Result<()> {
    let reads = record_snapshot()?;
    let length: usize = reads.iter().map(Vec::len).sum();
    let mut group = criterion.benchmark_group("ovsdb");
    group.throughput(Throughput::Bytes(length as u64));
    group.bench_function("framing", |bencher| {
        bencher.iter(|| {
            let (mut framer, mut input, mut framed) = (Framer::default(), BytesMut::new(), 0);
            for read in &reads {
                input.extend_from_slice(read);
                while let Some(frame) = framer.split(&mut input).unwrap() {
                    framed += frame.as_bytes().len();
                }
            }
            assert_eq!(framed, length);
        });
    });
    group.bench_function("snapshot into the replica", |bencher| {
        let replay = |session: &mut Session| {
            for read in &reads {
                session.handle_input(Instant::now(), read).unwrap();
            }
            assert_eq!(session.replica().rows(TABLE).count(), usize::from(size()));
        };
        bencher.iter_batched_ref(|| connected().unwrap(), replay, BatchSize::PerIteration);
    });
    Ok(())
}

fn connected() -> Result<Session> {
    let mut session = Session::new(interfaces::monitor());
    session.handle_connect(Instant::now())?;
    Ok(session)
}

/// What a real server says to a new session until that is in sync.
fn record_snapshot() -> Result<Vec<Vec<u8>>> {
    let ovs = interfaces::serve(size())?;
    let (mut socket, mut session) = (UnixStream::connect(ovs.db_socket())?, connected()?);
    let (mut reads, mut buffer) = (Vec::new(), vec![0; READ_SIZE]);
    while !session.is_synced() {
        socket.write_all(&session.poll_transmit().unwrap_or_default())?;
        let length = socket.read(&mut buffer)?;
        ensure!(length > 0, "the server closed the connection");
        session.handle_input(Instant::now(), &buffer[..length])?;
        reads.push(buffer[..length].to_vec());
    }
    Ok(reads)
}
