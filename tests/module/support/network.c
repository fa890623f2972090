// SPDX-License-Identifier: MIT
#include <sched.h>

#include <linux/ethtool.h>

#include "network.h"
#include "process.h"
#include "sockets.h"

static int base_namespace;

struct ifreq device_ioctl(const char *device, unsigned long command, struct ifreq request)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", device);
	OK(ioctl(fd, command, &request));
	close(fd);
	return request;
}

void set_mtu(const char *device, int mtu)
{
	device_ioctl(device, SIOCSIFMTU, (struct ifreq){ .ifr_mtu = mtu });
}

void set_offload(const char *device, u32 command, bool on)
{
	struct ethtool_value value = { command, on };

	device_ioctl(device, SIOCETHTOOL, (struct ifreq){ .ifr_data = (void *)&value });
}

void write_file(int directory, const char *path, const char *text)
{
	int fd = OK(openat(directory, path, O_WRONLY));

	RETURNS(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

int enter_new_namespace(void)
{
	OK(unshare(CLONE_NEWNET));
	write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/accept_dad", "0");
	device_ioctl("lo", SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
	return OK(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
}

void enter_namespace(int namespace)
{
	OK(setns(namespace, CLONE_NEWNET));
}

int create_base_namespace(void)
{
	base_namespace = enter_new_namespace();
	run("ip address add 2001:db8::1 dev lo nodad");
	return base_namespace;
}

void enter_base_namespace(void)
{
	enter_namespace(base_namespace);
}

static void configure_end(const char *device, const char *ipv4_net, const char *ipv6_net)
{
	run("ip -batch - <<END\n"
	    "link set %s up\n"
	    "address add %s.1/24 dev %s\n"
	    "address add %s::1/64 dev %s nodad\n"
	    "route add default via %s.2\n"
	    "route add default via %s::2\n"
	    "END\n",
	    device, ipv4_net, device, ipv6_net, device, ipv4_net, ipv6_net);
}

int far_udp_socket(struct path path)
{
	int udp;

	enter_namespace(path.far);
	udp = udp_socket_at(address_of(family->far, 0));
	enter_namespace(path.near);
	return udp;
}

static bool passes(int from, int to)
{
	union address address = local_address(to);
	struct pollfd arrival = { to, POLLIN, 0 };

	sendto(from, "", 1, 0, &address.any, sizeof(address));
	return OK(poll(&arrival, 1, 20));
}

/* Links come up, and neighbours are found, some time after the commands return. */
static void wait_for_path(struct path path)
{
	int far = far_udp_socket(path);
	int near = udp_socket_at(address_of(family->near, 0));

	WAIT_UNTIL(passes(near, far));
	WAIT_UNTIL(passes(far, near));
	close(near);
	close(far);
}

struct path build_path(void)
{
	struct path path;

	path.near = enter_new_namespace();
	path.far = enter_new_namespace();
	path.router = enter_new_namespace();
	write_file(AT_FDCWD, "/proc/sys/net/ipv4/ip_forward", "1");
	write_file(AT_FDCWD, "/proc/sys/net/ipv6/conf/all/forwarding", "1");
	run("ip -batch - <<END\n"
	    "link add left up type veth peer name near0 netns /proc/%d/fd/%d\n"
	    "link add right up type veth peer name far0 netns /proc/%d/fd/%d\n"
	    "address add 192.0.2.2/24 dev left\n"
	    "address add 2001:db8:1::2/64 dev left nodad\n"
	    "address add 198.51.100.2/24 dev right\n"
	    "address add 2001:db8:2::2/64 dev right nodad\n"
	    "END\n",
	    getpid(), path.near, getpid(), path.far);
	enter_namespace(path.far);
	configure_end("far0", "198.51.100", "2001:db8:2");
	enter_namespace(path.near);
	configure_end("near0", "192.0.2", "2001:db8:1");
	wait_for_path(path);
	return path;
}

void stall_loopback(void)
{
	run("tc qdisc add dev lo root tbf rate 80bit burst 2k limit 4m");
}

void release_loopback(const char *rate)
{
	int fd = loopback_udp_socket();

	run("tc qdisc change dev lo root tbf rate %s burst 2k limit 4m", rate);
	/* The qdisc applies its new rate only when another packet arrives. */
	connect_to(fd, local_address(fd));
	send_text(fd, "nudge");
}
