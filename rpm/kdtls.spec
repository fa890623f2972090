# SPDX-License-Identifier: MIT

%global openssl_version 4.1.1

%global common_description %{expand:
kdtls makes DTLS 1.3 and 1.2 a Linux socket. After one library call for the
handshake, a program holds a plain descriptor, and the kernel seals and opens
its records.}

# A program that uses one TLS library must not have to install the other's headers.
%global __requires_exclude ^pkgconfig.(gnutls|libssl|libcrypto).

%global settings %{shrink: PREFIX=%{_prefix} LIBDIR=%{_libdir} SBINDIR=%{_sbindir}
    OPENSSL=pinned OPENSSL_SRC=openssl OPENSSL_PROFILE=package}

%if "%{_vendor}" == "debian"
# Debian's rpm has no hardening flags of its own.
%global set_build_flags eval "$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --export=sh)"
# Nor does it make a debuginfo package, so it strips nothing by itself.
%global _build_id_links none
%global strip_binaries 1
%endif

Name:           kdtls
Version:        0.2.0
Release:        1%{?dist}
Summary:        DTLS sockets for Linux
License:        MIT AND GPL-2.0-only AND Apache-2.0
# 'make dist' makes both.
Source0:        kdtls-%{version}.tar.gz
Source1:        kdtls-openssl-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  http-parser-devel
BuildRequires:  make
BuildRequires:  pam-devel
BuildRequires:  perl
BuildRequires:  pkgconfig(expat)
BuildRequires:  pkgconfig(libkeyutils)
BuildRequires:  pkgconfig(libkmod)
BuildRequires:  pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(libseccomp)
BuildRequires:  pkgconfig(libssl)
BuildRequires:  /usr/bin/flock

%description %{common_description}

%package dkms
Summary:        DTLS sockets for Linux: kernel module source for DKMS
License:        GPL-2.0-only AND MIT
BuildArch:      noarch
Requires:       dkms
Requires:       gcc
Requires:       make
Requires(preun): dkms
Requires(posttrans): dkms
Recommends:     kernel-devel

%description dkms %{common_description}

This package has the module's source. DKMS builds it for Linux 6.1 or later,
given that kernel's headers. Any local user can then make the kernel load it.

%package -n libkdtls
Summary:        DTLS sockets for Linux: handshake library
License:        MIT AND Apache-2.0
Provides:       bundled(openssl) = %{openssl_version}
Recommends:     ca-certificates
# Only a suggestion, because a container uses its host's module.
Suggests:       kdtls-dkms

%description -n libkdtls %{common_description}

This package has the shared library, which contains a private copy of OpenSSL.

%package -n libkdtls-devel
Summary:        DTLS sockets for Linux: development files
License:        MIT
Requires:       libkdtls%{?_isa} = %{version}-%{release}
Suggests:       gnutls-devel
Suggests:       openssl-devel

%description -n libkdtls-devel %{common_description}

This package has the headers, the pkg-config files, examples and the manual
of the library and the socket.

%package tools
Summary:        DTLS sockets for Linux: command-line tool
License:        MIT
Requires:       libkdtls%{?_isa} = %{version}-%{release}
Requires:       /bin/kill
Recommends:     kdtls-dkms
Suggests:       (systemd-resolved or openresolv)

%description tools %{common_description}

This package has the kdtls command, which is a client and a server, measures
a path, runs a VPN, manages the agent's keys, lists connections and counters,
and says why the module does not load. It also has the VPN's systemd unit.

%package openconnect
Summary:        DTLS sockets for Linux: OpenConnect VPN server and client
License:        MIT
Requires:       libkdtls%{?_isa} = %{version}-%{release}
Requires:       /bin/kill
Recommends:     kdtls-dkms
Recommends:     pam
Suggests:       kdtls-tools
Suggests:       openconnect
Suggests:       (systemd-resolved or openresolv)

%description openconnect %{common_description}

This package has a server and a client of the OpenConnect VPN protocol, whose
DTLS packets stay in the kernel, and their systemd unit. The client needs the
openconnect package to log in.

%package -n kdtlsd
Summary:        DTLS sockets for Linux: handshake agent
License:        MIT
Requires:       libkdtls%{?_isa} = %{version}-%{release}
Requires:       /bin/kill
Recommends:     kdtls-dkms
Recommends:     kdtls-tools

%description -n kdtlsd %{common_description}

This package has the daemon that runs the handshakes of programs that use no
library, and of the kernel's own sockets. Its service is not enabled, because
starting it loads the module.

%prep
%setup -q -a 1
cp openssl/LICENSE.txt LICENSE.openssl

%build
%set_build_flags
%make_build %{settings} programs

%install
# The command is linked as it is installed.
%set_build_flags
%make_install %{settings} install-dkms
%if 0%{?strip_binaries}
%{__strip} %{buildroot}%{_bindir}/kdtls %{buildroot}%{_bindir}/kdtls-openconnect \
    %{buildroot}%{_sbindir}/kdtlsd %{buildroot}%{_libdir}/libkdtls.so.%{version}
%endif

%check
# 'make check' fetches kernels and boots them.
LD_LIBRARY_PATH=%{buildroot}%{_libdir} %{buildroot}%{_bindir}/kdtls --version |
    grep -F '%{version} (OpenSSL %{openssl_version},'

# An upgrade runs the new package's post before the old one's preun. If only the
# release changes, both name the same module, and that preun would delete what
# post had built. So preun always removes, and posttrans, which is last, builds.
%preun dkms
if [ -n "$(dkms status -m kdtls -v %{version})" ]; then
    dkms remove -m kdtls -v %{version} --all || :
fi

%posttrans dkms
[ -n "$(dkms status -m kdtls -v %{version})" ] || dkms add -m kdtls -v %{version}
for folder in /lib/modules/*; do
    kernel=${folder##*/}
    if [ -d "$folder/build" ]; then
        # DKMS reports why it failed, and the build may still succeed for the other kernels.
        dkms install -m kdtls -v %{version} -k "$kernel" || :
    elif [ -d "$folder/kernel" ]; then
        echo "kdtls: not built for $kernel, whose headers are missing" >&2
    fi
done

# Debian's rpm lacks systemd's macros, so call systemctl directly. The agent is restarted only
# if it is running.
%preun -n kdtlsd
if [ $1 -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now kdtlsd.service || :
fi

%postun -n kdtlsd
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ $1 -eq 0 ] || systemctl try-restart kdtlsd.service || :
fi

# An upgrade leaves running VPNs and proxies alone.
%preun tools
if [ $1 -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop 'kdtls-tunnel@*.service' 'kdtls-tunnel-cleanup@*.service' 'kdtls-proxy@*.service' || :
fi

%postun tools
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%preun openconnect
if [ $1 -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop 'kdtls-openconnect@*.service' 'kdtls-openconnect-cleanup@*.service' || :
fi

%postun openconnect
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%post -n libkdtls -p /sbin/ldconfig

%postun -n libkdtls -p /sbin/ldconfig

%files dkms
%license LICENSE
%doc docs/ciphers.md docs/install.md
%{_usrsrc}/kdtls-%{version}/

%files -n libkdtls
%license LICENSE LICENSE.openssl
%doc README.md
%{_libdir}/libkdtls.so.0
%{_libdir}/libkdtls.so.%{version}

%files -n libkdtls-devel
%doc docs libkdtls/examples
%{_includedir}/kdtls*.h
%{_includedir}/linux/kdtls*.h
%{_libdir}/libkdtls.so
%{_libdir}/pkgconfig/kdtls*.pc
%{_mandir}/man3/*kdtls*.3*
%{_mandir}/man7/kdtls*.7*

%files tools
%{_bindir}/kdtls
%{_prefix}/lib/systemd/system/kdtls-proxy@.service
%{_prefix}/lib/systemd/system/kdtls-tunnel*@.service
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/kdtls
%{_mandir}/man1/kdtls.1*
%{_mandir}/man5/kdtls-ticket-keys.5*
%{_mandir}/man5/kdtls-proxy.conf.5*
%{_mandir}/man5/kdtls-tunnel.conf.5*

%files openconnect
%doc docs/openconnect.md
%{_bindir}/kdtls-openconnect
%{_prefix}/lib/systemd/system/kdtls-openconnect*@.service
%dir %{_datadir}/bash-completion
%dir %{_datadir}/bash-completion/completions
%{_datadir}/bash-completion/completions/kdtls-openconnect
%{_mandir}/man8/kdtls-openconnect.8*

%files -n kdtlsd
%doc docs/agent.md
%dir %{_sysconfdir}/kdtls
%config(noreplace) %{_sysconfdir}/kdtls/kdtlsd.conf
%{_sbindir}/kdtlsd
%{_prefix}/lib/systemd/system/kdtlsd.service
%{_mandir}/man5/kdtlsd.conf.5*
%{_mandir}/man8/kdtlsd.8*

%changelog
* Mon Jan 04 2027 Kdtls maintainers <maintainers@users.noreply.kdtls.example> - 0.2.0-1
- New release. changelog.md lists the changes and the upgrade steps

* Fri Dec 25 2026 Kdtls maintainers <maintainers@users.noreply.kdtls.example> - 0.1.0-1
- Initial release
