use ovs_sandbox::Cluster;
use ovsdb_proto::TransactError;

use super::items::*;
use super::*;

fn starting_at(first: usize, remotes: &[Remote]) -> Vec<Remote> {
    [&remotes[first..], &remotes[..first]].concat()
}

/// Locks are each server's own, so one shows where a client is.
async fn is_on(client: &Client, remote: &Remote) -> bool {
    client.lock("here").unwrap();
    assert!(soon(client.locked("here")).await);
    let (rival, task) = synced(remote.clone(), following(item_names())).await;
    rival.lock("here").unwrap();
    let owned = Transaction::from_iter([Operation::assert("here")]);
    let verdict = rival.transact(owned).await;
    task.abort();
    matches!(verdict, Err(TransactError::Operation { .. }))
}

fn follower(cluster: &Cluster) -> usize {
    (cluster.leader().unwrap() + 1) % 3
}

#[tokio::test]
async fn clients_follow_every_change_while_each_server_is_killed_in_turn() {
    let (cluster, remotes) = cluster(3);
    let (reader, _task) = synced(remotes.clone(), following(item_names())).await;
    let (writer, _task) = synced(remotes, following(item_names()).leader_only(true)).await;
    let mut changes = reader.changes();
    let mut expected = Vec::new();
    for (round, victim) in [Some(0), Some(1), Some(2), None].into_iter().enumerate() {
        let victim = victim.unwrap_or_else(|| cluster.leader().unwrap());
        cluster.kill(victim).unwrap();
        expected.push(format!("item{round}"));
        add(&writer, &expected[round], 0).await;
        // One event for each item: no replica goes back in time, or reports a row twice.
        let events = soon(changes.next()).await.unwrap();
        assert_eq!((events.len(), events[0].before()), (1, None));
        assert_eq!(names(&reader), expected);
        cluster.launch(victim).unwrap();
        cluster.joined(victim).unwrap();
    }
}

#[tokio::test]
async fn another_server_resumes_the_monitor() {
    let (cluster, remotes) = cluster(3);
    let first = follower(&cluster);
    let (client, _task) = synced(starting_at(first, &remotes), following(item_names())).await;
    // A server keeps no more history than the size of its database.
    let filler = |n: i64| Operation::insert("Item", Values::new().set("name", n.to_string()));
    client
        .transact((0..100).map(filler).collect())
        .await
        .unwrap();
    add(&client, "a", 0).await;
    add(&client, "b", 0).await;

    let next = cluster.server((first + 1) % 3);
    let (witness, _task) = synced(Remote::unix(next.db_socket()), following(item_names())).await;
    sees(&witness, "b").await;
    next.appctl(["-t", "ovsdb-server", "vlog/set", "jsonrpc:console:dbg"])
        .unwrap();
    cluster.kill(first).unwrap();
    add(&client, "c", 0).await;
    sees(&client, "c").await;
    assert!(
        next.log(Daemon::Database)
            .unwrap()
            .contains("result=[true,")
    );
    assert_eq!(names(&client).len(), 103);
}

#[tokio::test]
async fn a_leader_only_client_moves_with_the_leadership() {
    let (cluster, remotes) = cluster(3);
    let (leader, follower) = (cluster.leader().unwrap(), follower(&cluster));
    let session = || following(item_names()).leader_only(true);
    let (stuck, driver) = Client::new(remotes[follower].clone(), session());
    tokio::spawn(driver.run());
    interrupted(&stuck, "not its cluster's leader").await;

    let (client, _task) = synced(starting_at(follower, &remotes), session()).await;
    assert!(is_on(&client, &remotes[leader]).await);
    assert!(!is_on(&client, &remotes[follower]).await);

    // The old leader keeps its connections, so only `_Server` tells of the change.
    cluster.stall(leader).unwrap();
    let successor = cluster.leader().unwrap();
    cluster.resume(leader).unwrap();
    until(client.status(), |status| *status != Status::Synced).await;
    assert!(is_on(&client, &remotes[successor]).await);
}

#[tokio::test]
async fn a_stalled_server_is_left() {
    let (cluster, remotes) = cluster(3);
    let order = starting_at(follower(&cluster), &remotes);
    let session = following(item_names()).probe_interval(Duration::from_millis(500));
    let (reader, _task) = synced(order.clone(), session).await;
    let (writer, _task) = synced(&order[1..], following(item_names())).await;
    cluster.stall(follower(&cluster)).unwrap();
    add(&writer, "a", 0).await;
    sees(&reader, "a").await;
}

#[tokio::test]
async fn a_server_that_is_cut_off_is_left() {
    let (cluster, remotes) = cluster(3);
    let order = starting_at(follower(&cluster), &remotes);
    let (reader, _task) = synced(order.clone(), following(item_names())).await;
    let (stuck, _task) = synced(&order[..1], following(item_names())).await;
    let (writer, _task) = synced(&order[1..], following(item_names())).await;
    cluster.cut_off(follower(&cluster)).unwrap();
    add(&writer, "a", 0).await;
    interrupted(&stuck, "cut off from its cluster").await;
    sees(&reader, "a").await;
}

#[tokio::test]
async fn a_stale_server_is_refused_but_a_new_cluster_is_not() {
    let ((old, old_remotes), (new, new_remotes)) = (cluster(1), cluster(1));
    let (writer, _task) = synced(new_remotes.clone(), following(item_names())).await;
    add(&writer, "new", 0).await;
    new.kill(0).unwrap();

    let file = old.server(0).dir().join("conf.db");
    let backup = std::fs::read(&file).unwrap();
    let (stuck, _task) = synced(old_remotes.clone(), following(item_names())).await;
    let (client, _task) =
        synced([old_remotes, new_remotes].concat(), following(item_names())).await;
    for n in 0..10 {
        add(&client, &n.to_string(), 0).await;
    }
    sees(&stuck, "9").await;
    old.kill(0).unwrap();
    std::fs::write(&file, backup).unwrap();
    old.launch(0).unwrap();
    interrupted(&stuck, "the server is stale").await;
    assert_eq!((names(&stuck).len(), names(&client).len()), (10, 10));

    new.launch(0).unwrap();
    sees(&client, "new").await;
    assert_eq!(names(&client), ["new"]);
}

#[tokio::test]
async fn a_client_without_remotes_says_so() {
    let (client, driver) = Client::new([], following(item_names()));
    tokio::spawn(driver.run());
    interrupted(&client, "no remote").await;
}
