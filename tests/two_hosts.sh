#!/usr/bin/env bash
# Runs a command as two ranks on each of two hosts joined by TCP, then prints the bytes that crossed.
# The hosts are network namespaces. Start it in mount and network namespaces of its own.
set -eu

# Stands in for ssh.
if [[ $1 == 192.0.2.* ]]; then
    exec ip netns exec "host${1##*.}" unshare --uts sh -c "hostname host${1##*.}; ${*:2}"
fi

mount -t tmpfs none /run
ip netns add host1
ip netns add host2
ip link add wire netns host1 type veth peer name wire netns host2
for n in 1 2; do
    ip -n host$n address add 192.0.2.$n/24 dev wire
    ip -n host$n link set wire up
    ip -n host$n link set lo up
done

for n in 1 2; do # MPICH passes over a link that is not yet running
    until ip -n host$n link show wire | grep -q "state UP"; do sleep 0.1; done
done

export OMPI_MCA_plm_rsh_agent=$0 PRTE_MCA_plm_ssh_agent=$0
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=wire OMPI_MCA_oob_tcp_if_include=wire
export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=$0 HYDRA_IFACE=wire UCX_TLS=self,tcp # for MPICH
"$0" 192.0.2.1 mpirun --bind-to none --host 192.0.2.1:2,192.0.2.2:2 -np 4 "${@@Q}" >&2
ip netns exec host2 cat /sys/class/net/wire/statistics/tx_bytes
