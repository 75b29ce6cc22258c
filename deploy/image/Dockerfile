# From the top of the source tree:
#   make build && docker build -f deploy/image/Dockerfile -t localhost/skein .
FROM scratch
COPY bin/skein /usr/bin/skein
COPY deploy/image/skein.yaml /etc/skein/skein.yaml
COPY --chown=65532:65532 deploy/image/state /var/lib/skein
USER 65532:65532
WORKDIR /var/lib/skein
ENV PATH=/usr/bin
ENV SKEIN_CONFIG=/etc/skein/skein.yaml
ENV SKEIN_DATA=/var/lib/skein/data
ENV SKEIN_HTTP=0.0.0.0:8161
ENV SKEIN_USER=admin
VOLUME /var/lib/skein
EXPOSE 61616 61613 8161 7946 7946/udp 7947
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["/usr/bin/skein", "health"]
ENTRYPOINT ["/usr/bin/skein"]
CMD ["run"]
