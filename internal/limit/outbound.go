package limit

// OutboundHosts is how many hosts a transport remembers the connections of, such as how long they may be idle.
// Past it, it forgets them all and learns again.
const OutboundHosts = 4096
