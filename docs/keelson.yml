# The settings of one node: keelson --config keelson.yml
# running.md leads to them all. A change takes a restart.

cluster.name: production
path.data: /var/lib/keelson

# Where snapshots may be stored.
#path.repo: /mnt/backups

# By default, only this machine can reach the node.
#network.host: 10.0.0.1
#http.port: 9200
#transport.port: 9300

# Any other address needs these. `keelson certs node1=10.0.0.1` makes the files.
#xpack.security.enabled: true
#bootstrap.password: change-me
#xpack.security.http.ssl.certificate: /etc/keelson/node1.crt
#xpack.security.http.ssl.key: /etc/keelson/node1.key
#xpack.security.transport.ssl.certificate: /etc/keelson/node1.crt
#xpack.security.transport.ssl.key: /etc/keelson/node1.key
#xpack.security.transport.ssl.certificate_authorities: /etc/keelson/ca.crt

# For a cluster, each node needs a name and the addresses of the others.
#node.name: node1
#discovery.seed_hosts: [10.0.0.1, 10.0.0.2, 10.0.0.3]

# The same on all founders. Remove it once the cluster has formed.
#cluster.initial_master_nodes: [node1, node2, node3]
