# Debian's Postgres with the two variables that the Compose file sets, for machines that cannot pull the official image.
FROM dpc-base
ARG CHECK_VALID_UNTIL=true
RUN apt-get -o Acquire::Check-Valid-Until="${CHECK_VALID_UNTIL}" update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends postgresql \
 && ln -s /usr/lib/postgresql/*/bin/initdb /usr/lib/postgresql/*/bin/postgres /usr/local/bin/ \
 && install -d -o postgres -m 700 /var/lib/postgresql/data
USER postgres
ENV PGDATA=/var/lib/postgresql/data
CMD if [ ! -e "$PGDATA/PG_VERSION" ]; then \
        echo "$POSTGRES_PASSWORD" > /tmp/password \
        && initdb --encoding UTF8 --username "$POSTGRES_USER" --pwfile /tmp/password \
        && echo 'host all all all scram-sha-256' >> "$PGDATA/pg_hba.conf" \
        && echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres; \
    fi && exec postgres -c listen_addresses='*'
