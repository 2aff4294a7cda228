terraform import agecask_recipient.ops ops
