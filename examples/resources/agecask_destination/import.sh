terraform import agecask_destination.disk disk
