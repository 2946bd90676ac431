from gdn.addresses import *  # noqa
