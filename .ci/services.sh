# What CI needs beside Python. The databases are its own: on loopback, in $scratch, gone at the end.

install_system_packages() {
    local packages=(chromium gcc libmariadb-dev make mariadb-server pkg-config postgresql redis-server)
    if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-upgrade "${packages[@]}" >/dev/null
    fi
}

# Django 6 needs Python 3.12 or later.
newer_python() {
    local python
    for python in python3.13 python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[23].*/bin/python; do
        if "$python" -c "" 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    micromamba create --quiet --yes --prefix "$scratch/python" --channel conda-forge python=3.13 >&2
    echo "$scratch/python/bin/python"
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

as_postgres() {
    local programs=(/usr/lib/postgresql/*/bin)
    (cd / && runuser -u postgres -- "${programs[-1]}/$1" --pgdata "$scratch/postgresql" "${@:2}")
}

start_databases() {
    postgresql_port=$(free_port)
    install -d -o postgres "$scratch/postgresql"
    as_postgres initdb --auth trust --encoding UTF8 --locale C.UTF-8 --no-sync >/dev/null
    as_postgres pg_ctl start --wait --silent --log "$scratch/postgresql/log" --options \
        "-p $postgresql_port -h 127.0.0.1 -k $scratch/postgresql -c fsync=off"

    mariadb_port=$(free_port)
    local own=(--no-defaults --user=root --datadir="$scratch/mariadb")
    mariadb-install-db "${own[@]}" --auth-root-authentication-method=normal >/dev/null
    mariadbd "${own[@]}" --bind-address=127.0.0.1 --port="$mariadb_port" \
        --socket="$scratch/mariadb.socket" --innodb-flush-log-at-trx-commit=0 \
        --character-set-server=utf8mb4 >"$scratch/mariadb.log" 2>&1 &
    mariadb_pid=$!
    for _ in $(seq 60); do
        mariadb-admin --no-defaults --socket="$scratch/mariadb.socket" ping >/dev/null 2>&1 && return
        sleep 1
    done
    cat "$scratch/mariadb.log"
    return 1
}

stop_databases() {
    [ -z "${postgresql_port:-}" ] || as_postgres pg_ctl stop --silent --mode immediate || true
    [ -z "${mariadb_pid:-}" ] || { kill "$mariadb_pid" && wait "$mariadb_pid"; } || true
}
