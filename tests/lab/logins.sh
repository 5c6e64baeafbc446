#!/bin/bash
# Runs beside the proxy. It starts Squids that offer other login schemes than Basic alone.
set -eu
cd /dev/shm

# squid_with NAME: its own lines come from stdin.
squid_with() {
    cat - >"$1.conf"
    cat >>"$1.conf" <<END
acl logged_in proxy_auth REQUIRED
http_access allow logged_in
include /dev/shm/common.conf
END
    squid -N -n "$1" -f "$1.conf" &>/dev/null &
}

echo 'alice:CANARYhorse' >digests
# The NTLM helper takes any password, so one user is refused by name. The Kerberos helper has no key, and so takes no ticket.
squid_with nobasic <<END
http_port 3150 name=ntlm
http_port 3151 name=windows
http_port 3152 name=negotiate
http_port 3153 name=digest
auth_param negotiate program /usr/lib/squid/negotiate_kerberos_auth -s GSS_C_NO_NAME
auth_param negotiate children 1
auth_param ntlm program /usr/lib/squid/ntlm_fake_auth
auth_param ntlm children 8
auth_param digest program /usr/lib/squid/digest_file_auth /dev/shm/digests
auth_param digest children 1
auth_param digest realm CANARYrealm, Basic
$(for name in ntlm windows negotiate digest; do echo "acl $name myportname $name"; done)
auth_schemes ntlm ntlm
auth_schemes negotiate,ntlm windows
auth_schemes negotiate negotiate
auth_schemes digest digest
acl stranger proxy_auth_regex -i mallory
http_access deny stranger
END
# On 3155 a long realm pushes Basic past the bytes that the kernel copies.
squid_with withbasic <<END
http_port 3154 name=short
http_port 3155
auth_param ntlm program /usr/lib/squid/ntlm_fake_auth
auth_param ntlm children 8
auth_param digest program /usr/lib/squid/digest_file_auth /dev/shm/digests
auth_param digest children 1
auth_param digest realm $(printf 'CANARYrealm%.0s' {1..80})
auth_param basic program /usr/lib/squid/basic_ncsa_auth /dev/shm/passwords
auth_param basic children 1
acl short myportname short
auth_schemes ntlm,basic short
END

for port in 3153 3155; do
    until (: <"/dev/tcp/10.20.0.2/$port") 2>/dev/null; do
        ((SECONDS < 120))
        sleep 0.05
    done
done
