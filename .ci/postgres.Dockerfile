# Debian's Postgres with the variables that the Compose file sets, for machines that cannot pull the official image.
# As in that image since Postgres 18, the default data folder is named after the version, and is given to its user at the start.
FROM dpc-base
ARG CHECK_VALID_UNTIL=true
RUN apt-get -o Acquire::Check-Valid-Until="${CHECK_VALID_UNTIL}" update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql \
 && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/postgres /usr/local/bin/
ENV PGDATA=/var/lib/postgresql/18/docker
CMD install -d -o postgres -m 700 "$PGDATA" \
 && as_postgres='setpriv --reuid postgres --regid postgres --init-groups' \
 && if [ ! -e "$PGDATA/PG_VERSION" ]; then \
        echo "$POSTGRES_PASSWORD" > /tmp/password \
        && $as_postgres initdb --encoding UTF8 --username "$POSTGRES_USER" --pwfile /tmp/password \
        && echo 'host all all all scram-sha-256' >> "$PGDATA/pg_hba.conf" \
        && echo "CREATE DATABASE $POSTGRES_USER" | $as_postgres postgres --single postgres; \
    fi && exec $as_postgres postgres -c listen_addresses='*'
