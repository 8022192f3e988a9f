# shellcheck shell=bash disable=SC2154 # variables come from scripts/servers

# A replica set of one member, which asks for a password and also takes TLS.

version=8.0.23
home=$cache/mongodb-$version
port=$((base_port + 40))
url="mongodb://$user:$password@127.0.0.1:$port/reel?authSource=admin"

install_server() {
	from_conda "$home" "mongodb=$version"
	from_apt openssl openssl
}

# key_pair NAME OPTION… writes certs/NAME.crt, and certs/NAME.pem with the key too.
key_pair() {
	quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
		-subj "/O=reel-test-$1/CN=$1" -keyout "certs/$1.pem" -out "certs/$1.crt" "${@:2}"
	cat "certs/$1.crt" >>"certs/$1.pem"
}

start_server() {
	local signed=(-CA certs/ca.crt -CAkey certs/ca.pem -addext basicConstraints=CA:FALSE)
	mkdir data certs
	key_pair ca
	key_pair client "${signed[@]}"
	key_pair server "${signed[@]}" -addext 'subjectAltName=IP:127.0.0.1,DNS:localhost'
	(umask 077 && openssl rand -hex 16 >members.key)
	launch "$home/bin/mongod" --dbpath "$dir/data" --bind_ip 127.0.0.1 --port "$port" --nounixsocket \
		--replSet reel --oplogSize 64 --keyFile "$dir/members.key" --wiredTigerCacheSizeGB 0.5 \
		--tlsMode allowTLS --tlsCertificateKeyFile "$dir/certs/server.pem" --tlsCAFile "$dir/certs/ca.crt" \
		--tlsAllowConnectionsWithoutCertificates --setParameter ocspEnabled=false \
		--setParameter diagnosticDataCollectionEnabled=false --setParameter shutdownTimeoutMillisForSignaledShutdown=0
	await_log 'Waiting for connections'
	# The package has no shell.
	quietly go -C "$scripts/.." run ./internal/test/testenv/mongotest/setup "127.0.0.1:$port" "$user" "$password"
}

print_env() {
	setting REEL_TEST_MONGO "$url"
	setting REEL_TEST_MONGO_CERTS "$dir/certs"
}
