# Set these on the command line, as in: make night DAY=2026-03-01

# The day whose data a night uses, today by default; the days of a backfill.
DAY =
DAYS =
# A group to put the jobs under, such as /trial.
PREFIX =
# With none, the jobs run in the config file's image, or else on the agents' hosts.
IMAGE = tensorflow/tensorflow:2.17.0
# More flags for tfmesos submit, such as -e EPOCHS=50.
FLAGS =
# The proxy's address.
LISTEN = 127.0.0.1:8501

GROUP = $(PREFIX)/nightly
SUBMIT = tfmesos submit --upload . --wait $(addprefix --prefix ,$(PREFIX)) $(addprefix --image ,$(IMAGE)) $(FLAGS)

.PHONY: night status resume extend backfill rollback stop proxy
.NOTPARALLEL:

night:
	$(SUBMIT) --replace $(addprefix -e DAY=,$(DAY)) pipeline.json

status:
	tfmesos status $(GROUP)

resume:
	tfmesos retry $(GROUP) --upload . --downstream --wait

extend:
	$(SUBMIT) --extend $(addprefix -e DAY=,$(DAY)) pipeline.json

backfill:
	$(if $(DAYS),,$(error usage: make backfill DAYS='2026-03-01 2026-03-02'))
	$(SUBMIT) $(addprefix --set DAY=,$(DAYS)) backfill.json

rollback:
	tfmesos rollback $(GROUP)/serve --wait

stop:
	tfmesos kill $(GROUP)

# Debian has haproxy in /usr/sbin, which is not on a user's PATH.
proxy:
	PATH="$$PATH:/usr/sbin" exec python3 proxy.py $(GROUP)/serve --listen $(LISTEN)
