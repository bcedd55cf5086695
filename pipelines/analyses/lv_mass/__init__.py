"""Left ventricular (LV) mass from cardiac MRI."""
