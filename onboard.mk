# The bundle for the Go2's own computer, and a stand-in for that computer to test it on.
ONBOARD := .venv-onboard
BUNDLE ?= surefoot-go2.run

.PHONY: pack test-onboard

pack: .venv/installed
	$(BIN)/surefoot pack --output "$(BUNDLE)" $(if $(POLICY),--policy "$(POLICY)")

# Needs mmdebstrap, apt's lists of a Debian mirror, and Linux 6.7.
test-onboard: .venv/installed-dev $(ONBOARD)/ready
	$(BIN)/pytest -q -rP --durations 5 tests/onboard

# Packages are only unpacked. Installing qemu would make it this whole computer's ARM handler.
unpack = mmdebstrap --quiet --mode=chrootless --variant=extract $(3) $(1) $(ONBOARD)/$(2) \
	"deb $$(apt-get indextargets --format '$$(REPO_URI)' 'Label: Debian' | head -n 1) $(1) main"
# Debian 11 for arm64 has the glibc, C++ library and compiler of the Jetson's Ubuntu 20.04.
JETSON := dash,coreutils,sed,tar,gzip,libc-bin,libstdc++6,zlib1g,gcc-9,libc6-dev

$(ONBOARD)/ready: onboard.mk
	rm -rf $(ONBOARD) && mkdir $(ONBOARD)
	$(call unpack,bookworm,qemu,--include=qemu-user-static)
	$(call unpack,bullseye,root,--architectures=arm64 --include=$(JETSON))
	ln -s gcc-9 $(ONBOARD)/root/usr/bin/cc
	cd $(ONBOARD)/root && mkdir -p dev home proc sys tmp
	echo /tmp/slow_clock.so > $(ONBOARD)/root/etc/ld.so.preload
	touch $@
