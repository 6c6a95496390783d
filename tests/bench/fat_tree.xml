<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 1,024 nodes on a two-level fat tree with full bisection bandwidth: 32 leaf switches of 32 nodes,
     and 32 spine switches. Each link carries 100 Gb/s in each direction and adds 0.5 microseconds. -->
<platform version="4.1">
  <cluster id="cluster" prefix="node" suffix="" radical="0-1023" speed="1Gf"
           bw="100Gbps" lat="0.5us" loopback_bw="160Gbps" loopback_lat="0us"
           topology="FAT_TREE" topo_parameters="2;32,32;1,32;1,1"/>
</platform>
