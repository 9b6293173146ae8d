# The settings of one node: keelson --config keelson.yml
# running.md and cluster.md list them all. A change takes a restart.

cluster.name: production
path.data: /var/lib/keelson

# By default, only this machine can reach the node.
#network.host: 10.0.0.1
#http.port: 9200
#transport.port: 9300

# For a cluster, each node needs a name and the addresses of the others.
#node.name: node1
#discovery.seed_hosts: [10.0.0.1, 10.0.0.2, 10.0.0.3]

# The same on all founders. Remove it once the cluster has formed.
#cluster.initial_master_nodes: [node1, node2, node3]
