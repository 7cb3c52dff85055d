"""The parts of the virtual Go2: motors, sensors, vitals, faults and stock controller."""
