#!/bin/bash
# Runs beside the proxy. It gives the origin a certificate from a public authority, and starts a Squid that inspects TLS.
set -eu
cd /dev/shm

# authority FILE SUBJECT
authority() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj "$2" \
        -addext keyUsage=critical,keyCertSign,cRLSign -keyout "$1.key" -out "$1.crt" 2>/dev/null
}
authority public '/O=Example Trust Services/CN=Example Public Root'
authority corp '/O=Example Corp/CN=Example Corp Inspection CA'

read -r _ names <hosts
openssl req -x509 -newkey rsa:2048 -nodes -days 30 -subj /CN=www.example.com -CA public.crt -CAkey public.key \
    -addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:${names// /,DNS:},IP:203.0.113.10" \
    -keyout site.key -out site.crt 2>/dev/null
kill "$(<origin.pid)"
while (: </dev/tcp/203.0.113.10/443) 2>/dev/null; do sleep 0.02; done
./origin site 203.0.113.10 site.crt site.key &>/dev/null &
echo $! >origin.pid

# Squid signs as its own user.
chmod 644 corp.key
/usr/lib/squid/security_file_certgen -c -s /dev/shm/certificates -M 4MB >/dev/null
chown -R proxy certificates
bump='ssl-bump tls-cert=/dev/shm/corp.crt tls-key=/dev/shm/corp.key generate-host-certificates=on tls-dh=prime256v1:/dev/null'
cat >inspector.conf <<END
http_port 3130 $bump
http_port 3131 $bump options=NO_TLSv1_3
http_port 3132 $bump name=limited
http_port 3135 $bump name=limited-1.2 options=NO_TLSv1_3
https_port 3133 intercept $bump
https_port 3134 intercept $bump options=NO_TLSv1_3
sslcrtd_program /usr/lib/squid/security_file_certgen -s /dev/shm/certificates -M 4MB
sslcrtd_children 2 startup=1
tls_outgoing_options cafile=/dev/shm/public.crt
acl hello at_step SslBump1
acl exempt ssl::server_name mirror.example.com
ssl_bump peek hello
ssl_bump splice exempt
ssl_bump bump all
acl limited myportname limited limited-1.2
acl denied dstdomain -n denied.outside.example
http_access deny !CONNECT denied
http_access allow all
reply_body_max_size 1 MB limited
http_upgrade_request_protocols OTHER allow !limited
include /dev/shm/common.conf
END
squid -N -n inspector -f inspector.conf &>/dev/null &
inspector=$!

./origin cut 10.20.0.2:3140 10.20.0.2:3128 reset hello &>/dev/null &
./origin cut 10.20.0.2:3141 10.20.0.2:3128 reset 2000000 &>/dev/null &
./origin cut 10.20.0.2:3142 10.20.0.2:3128 close 4s &>/dev/null &

for listener in 10.20.0.2/{3132,3140,3141,3142} 203.0.113.10/443; do
    until (: <"/dev/tcp/$listener") 2>/dev/null; do
        kill -0 "$inspector"
        sleep 0.05
    done
done
